# SPDX-License-Identifier: MIT

$(BUILD)/lint/tests/bench/interpreter.c.tidy: TC_CPPFLAGS += -isystem /usr/share/duktape
