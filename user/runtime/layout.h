/* SPDX-License-Identifier: MIT */
/* What the assembly knows of the C structures. Their files assert that it is true. */
#ifndef TC_RUNTIME_LAYOUT_H
#define TC_RUNTIME_LAYOUT_H

#define TC_THREAD_ARMED 0
#define TC_THREAD_BLOCK 4096
#define TC_THREAD_CPU 4104
#define TC_THREAD_TSC_HIGH 4108
#define TC_THREAD_BLOCK_WORDS 4112
#define TC_THREAD_FRAMES 4224

#define TC_FRAME_KEY 0
#define TC_FRAME_WORD 8
#define TC_FRAME_SHIFT 4

#define TC_BLOCK_STATE 16

#define TC_CONTROL_THRESHOLD 24
#define TC_CONTROL_SESSION 32

#define TC_MODULE_CELLS 56

#define TC_COMMIT_BLOCK 0
#define TC_COMMIT_STATE 8
#define TC_COMMIT_DATA 16
#define TC_COMMIT_DATA_TO 24
#define TC_COMMIT_DATA_SIZE 32
#define TC_COMMIT_STORES 40
#define TC_COMMIT_NR_STORES 48

#define TC_RSEQ_CPU 4
#define TC_RSEQ_CS 8

/* The middle of a block's state is the depth of the thread's stack of frames. */
#define TC_DEPTH_SHIFT 16
#define TC_DEPTH_MAX 0xffff

/* A module's hooks are TC_HOOK_SIZE apart, and each ends with a struct tc_hook_label. */
#define TC_HOOK_SIZE 32
#define TC_HOOK_LABEL 16
#define TC_HOOK_MAGIC 0x6b6f6f6863727421

#define TC_HOOK_ENTER 0
#define TC_HOOK_EXIT 1
#define TC_HOOK_TAIL 2

/* Results of tc_commit_rseq(). */
#define TC_COMMIT_DONE 0
#define TC_COMMIT_STALE 1
#define TC_COMMIT_ABORTED 2

#endif /* TC_RUNTIME_LAYOUT_H */
