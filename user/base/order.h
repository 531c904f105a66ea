/* SPDX-License-Identifier: MIT */
/* For qsort()'s comparisons. */
#ifndef TC_BASE_ORDER_H
#define TC_BASE_ORDER_H

/* Yields -1, 0 or 1. It evaluates each argument twice. */
#define TC_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif /* TC_BASE_ORDER_H */
