// SPDX-License-Identifier: MIT
/*
 * Takes one cycle of branches over and over: a call, a return, and direct, indirect and
 * conditional jumps. Without arguments it prints the cycle, as a "FROM TO" a line in hex.
 * Link it with -no-pie, so that those addresses hold for every run.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct edge {
	uint64_t from, to;
};

extern const struct edge cycle[], cycle_end[];
void go_round(uint64_t rounds);

__asm__(".pushsection .text\n"
	".type go_round, @function\n"
	"go_round:\n"
	"	lea 14f(%rip), %rax\n"
	"10:	nop\n"
	"1:	call 11f\n"
	"12:	test %rsp, %rsp\n"
	"	jz 10b\n" /* never taken, so never recorded */
	"3:	jmp 13f\n"
	"11:	nop\n"
	"2:	ret\n"
	"14:	test %rsp, %rsp\n"
	"5:	jnz 15f\n"
	"13:	nop\n"
	"4:	jmp *%rax\n"
	"15:	dec %rdi\n"
	"6:	jnz 10b\n"
	"	ret\n"
	".size go_round, . - go_round\n"
	".section .data\n"
	".balign 8\n"
	"cycle:	.quad 1b, 11b, 2b, 12b, 3b, 13b, 4b, 14b, 5b, 15b, 6b, 10b\n"
	"cycle_end:\n"
	".popsection\n");

int main(int argc, char **argv)
{
	if (argc > 1)
		go_round(strtoull(argv[1], NULL, 10) ?: 1);
	for (const struct edge *edge = cycle; argc == 1 && edge != cycle_end; edge++)
		printf("%" PRIx64 " %" PRIx64 "\n", edge->from, edge->to);
	return 0;
}
