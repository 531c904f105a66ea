# SPDX-License-Identifier: MIT

# These pass each call's fields through memory. A vector load of two fields that were just stored
# one by one stalls, which costs more than all the vectors save.
$(call objects,user/decode/calls.c user/decode/ordered.c user/analysis/stats.c): \
	TC_CFLAGS += -fno-tree-slp-vectorize
