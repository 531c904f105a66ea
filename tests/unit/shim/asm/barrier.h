/* SPDX-License-Identifier: MIT */
/* The kernel's barriers, for its ring writer in a test. */
#ifndef TC_SHIM_BARRIER_H
#define TC_SHIM_BARRIER_H

#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

#endif /* TC_SHIM_BARRIER_H */
