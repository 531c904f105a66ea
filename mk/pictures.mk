# SPDX-License-Identifier: MIT

# The assembler embeds these, which the compiler's list of dependencies does not show.
$(BUILD)/obj/user/export/markup.o: $(wildcard user/export/assets/*)
