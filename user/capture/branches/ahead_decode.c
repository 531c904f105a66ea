// SPDX-License-Identifier: MIT
/* Turns Zydis's view of an instruction into ours, and bounds the effect of one with no model. */
#include <string.h>

#include "capture/branches/ahead_machine.h"

static void end_run(struct ahead_machine *m, const struct ahead_insn *in)
{
	(void)in;
	m->ended = true;
}

static void do_nothing(struct ahead_machine *m, const struct ahead_insn *in)
{
	(void)m;
	(void)in;
}

void tc_ahead_unmodelled(struct ahead_machine *m, const struct ahead_insn *in)
{
	static const uint8_t anything[AHEAD_LINE_SIZE];
	uint64_t address;
	bool located = locate(m, in, &address);

	if (located && in->loaded_size && !in->mask)
		m->ended |= !tc_ahead_line(m, address) ||
			    !tc_ahead_line(m, address + in->loaded_size - 1);
	if (in->stored_size && located)
		tc_ahead_write(m, address, anything, in->stored_size, UINT64_MAX);
	else if (in->stored_size)
		m->ended = true;

	if (in->vectors_written)
		tc_ahead_need_vectors(m);
	for (uint32_t left = in->vectors_written; left; left &= left - 1)
		m->vector[__builtin_ctz(left)].unknown = UINT64_MAX;
	for (uint32_t left = in->scalars_written; left; left &= left - 1)
		m->unknown[__builtin_ctz(left)] = UINT64_MAX;
	m->unknown_flags |= in->flags_written;
}

static struct ahead_operand register_operand(ZydisRegister reg)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	struct ahead_operand op = { KIND_OTHER, 0, ZERO };

	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15) {
		bool high = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;

		op.kind = high ? KIND_HIGH_BYTE : KIND_SCALAR;
		op.reg = whole - ZYDIS_REGISTER_RAX;
	} else if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31) {
		op.kind = KIND_VECTOR;
		op.reg = whole - ZYDIS_REGISTER_ZMM0;
	} else if (reg >= ZYDIS_REGISTER_K0 && reg <= ZYDIS_REGISTER_K7) {
		op.kind = KIND_SCALAR;
		op.reg = MASK0 + reg - ZYDIS_REGISTER_K0;
	}
	op.size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
	return op;
}

static void set_address(struct ahead_insn *in, const ZydisDecodedOperandMem *mem)
{
	in->base = register_operand(mem->base).reg;
	in->index = register_operand(mem->index).reg;
	in->scale = mem->scale;
	in->displacement = mem->disp.value;
	if (mem->base == ZYDIS_REGISTER_RIP || mem->base == ZYDIS_REGISTER_EIP)
		in->displacement += in->address + in->length;
	if (mem->type == ZYDIS_MEMOP_TYPE_MEM && mem->segment == ZYDIS_REGISTER_FS)
		in->segment = FS_BASE;
	if (mem->type == ZYDIS_MEMOP_TYPE_MEM && mem->segment == ZYDIS_REGISTER_GS)
		in->segment = GS_BASE;
}

/* Returns whether the handlers can work on such an operand. */
static bool add_operand(struct ahead_insn *in, const ZydisDecodedOperand *from)
{
	struct ahead_operand op = { KIND_OTHER, from->size / 8, ZERO };

	if (from->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
		if (from->reg.value != ZYDIS_REGISTER_K0)
			in->mask = register_operand(from->reg.value).reg;
		return true;
	}
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		op = register_operand(from->reg.value);
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		op.kind = KIND_NUMBER;
		in->number = from->imm.value.u;
		if (from->imm.is_relative)
			in->number += in->address + in->length;
	} else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		op.kind = KIND_MEMORY;
		set_address(in, &from->mem);
	}
	if (in->nr_operands == AHEAD_OPERANDS)
		return false;
	in->op[in->nr_operands++] = op;
	return op.kind != KIND_OTHER;
}

/* Notes what @from changes, and returns whether that is all within the machine's reach. */
static bool add_effect(struct ahead_insn *in, const ZydisDecodedOperand *from)
{
	bool written = from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	struct ahead_operand op;
	ZydisRegisterClass class;

	if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		if (from->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
		    from->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
			return !written;
		*(written ? &in->stored_size : &in->loaded_size) = from->size / 8;
		return in->stored_size <= AHEAD_LINE_SIZE;
	}
	if (from->type != ZYDIS_OPERAND_TYPE_REGISTER || !written)
		return true;
	op = register_operand(from->reg.value);
	if (op.kind == KIND_VECTOR)
		in->vectors_written |= 1u << op.reg;
	else if (op.kind != KIND_OTHER)
		in->scalars_written |= 1u << op.reg;
	class = ZydisRegisterGetClass(from->reg.value);
	return class != ZYDIS_REGCLASS_IP && class != ZYDIS_REGCLASS_SEGMENT &&
	       from->reg.value != ZYDIS_REGISTER_MXCSR;
}

/* Whether an instruction only computes, so that its operands tell all that it does. */
static bool only_computes(const ZydisDecodedInstruction *z)
{
	static const ZydisInstructionCategory categories[] = {
#define C(name) ZYDIS_CATEGORY_##name
		C(ADOX_ADCX),  C(AES),		 C(AVX),	 C(AVX2),     C(AVX2GATHER),
		C(AVX512),     C(AVX512_BITALG), C(AVX512_VBMI), C(BINARY),   C(BLEND),
		C(BMI1),       C(BMI2),		 C(BROADCAST),	 C(COMPRESS), C(CONFLICT),
		C(CONVERT),    C(DATAXFER),	 C(EXPAND),	 C(FCMOV),    C(FLAGOP),
		C(GATHER),     C(GFNI),		 C(IFMA),	 C(KMASK),    C(LOGICAL),
		C(LOGICAL_FP), C(MMX),		 C(PCLMULQDQ),	 C(RDPID),    C(RDRAND),
		C(RDSEED),     C(ROTATE),	 C(SEMAPHORE),	 C(SHA),      C(SHIFT),
		C(SSE),	       C(STTNI),	 C(VAES),	 C(VBMI2),    C(VFMA),
		C(VPCLMULQDQ), C(X87_ALU),
#undef C
	};

	switch (z->mnemonic) {
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
		return true;
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_FXRSTOR:
	case ZYDIS_MNEMONIC_FXRSTOR64:
	case ZYDIS_MNEMONIC_VZEROALL:
	case ZYDIS_MNEMONIC_VZEROUPPER:
		return false;
	default:
		break;
	}
	for (size_t i = 0; i < sizeof(categories) / sizeof(*categories); i++)
		if (z->meta.category == categories[i])
			return true;
	return false;
}

static bool has_no_effect(const ZydisDecodedInstruction *z)
{
	return z->mnemonic == ZYDIS_MNEMONIC_NOP || z->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
	       (z->mnemonic == ZYDIS_MNEMONIC_PAUSE && !z->raw.rex.B) ||
	       z->mnemonic == ZYDIS_MNEMONIC_LFENCE || z->mnemonic == ZYDIS_MNEMONIC_SFENCE ||
	       z->mnemonic == ZYDIS_MNEMONIC_MFENCE || z->meta.category == ZYDIS_CATEGORY_PREFETCH;
}

static const struct ahead_model *find_model(const ZydisDecodedInstruction *z)
{
	static const struct ahead_model *const tables[] = {
		tc_ahead_moves,	  tc_ahead_arithmetic, tc_ahead_bits,
		tc_ahead_vectors, tc_ahead_floats,
	};
	bool string = z->meta.category == ZYDIS_CATEGORY_STRINGOP;

	if (z->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || z->avx.rounding.mode ||
	    (z->avx.broadcast.mode && !z->avx.broadcast.is_static))
		return NULL;
	/* CPUs disagree on 16-bit branches. */
	if (z->meta.branch_type && (z->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !z->raw.rex.W)
		return NULL;
	if (string && (z->address_width != 64 || (z->attributes & ZYDIS_ATTRIB_HAS_SEGMENT)))
		return NULL;
	/* MOVSD and CMPSD each name both a string instruction and an SSE one. */
	for (size_t i = !string && (z->mnemonic == ZYDIS_MNEMONIC_MOVSD ||
				    z->mnemonic == ZYDIS_MNEMONIC_CMPSD);
	     i < sizeof(tables) / sizeof(*tables); i++)
		for (const struct ahead_model *model = tables[i]; model->run; model++)
			if (model->mnemonic == z->mnemonic)
				return model;
	return NULL;
}

static void translate(struct ahead_insn *in, const ZydisDecodedInstruction *z,
		      const ZydisDecodedOperand *operands)
{
	const struct ahead_model *model = find_model(z);
	const ZydisAccessedFlags *flags = z->cpu_flags;
	bool usable = true, bounded = only_computes(z);

	in->size = z->operand_width / 8;
	in->short_address = z->address_width == 32;
	in->vex = z->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	if (z->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE))
		in->repeat = REPEAT_WHILE_EQUAL;
	if (z->attributes & ZYDIS_ATTRIB_HAS_REPNE)
		in->repeat = REPEAT_WHILE_UNEQUAL;
	if (flags)
		in->flags_written = flags->modified | flags->set_0 | flags->set_1 |
				    flags->undefined;
	for (uint32_t i = 0; i < z->operand_count_visible; i++)
		usable &= add_operand(in, &operands[i]);
	for (uint32_t i = 0; i < z->operand_count; i++)
		bounded &= add_effect(in, &operands[i]);
	/* Zydis 4.0 omits flags of some vector tests, whose only result is the flags. */
	if (in->flags_written || (in->op[0].kind != KIND_OTHER && !in->scalars_written &&
				  !in->vectors_written && !in->stored_size))
		in->flags_written |= STATUS_FLAGS;

	if (z->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) {
		in->run = end_run;
	} else if (has_no_effect(z)) {
		in->run = do_nothing;
	} else if (model && usable && (model->masks || !in->mask)) {
		in->run = model->run;
		in->variant = model->variant;
	} else {
		in->run = bounded ? tc_ahead_unmodelled : end_run;
	}
}

/* Decodes the instruction at the instruction pointer. On failure, @in is as it was. */
bool tc_ahead_decode(struct ahead_machine *m, struct ahead_insn *in)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	uint32_t size = tc_ahead_code(m, bytes, sizeof(bytes));
	ZydisDecodedInstruction z;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &z, operands)))
		return false;
	*in = (struct ahead_insn){
		.address = m->ip, .length = z.length, .base = ZERO, .index = ZERO, .segment = ZERO
	};
	memcpy(in->bytes, bytes, z.length);
	translate(in, &z, operands);
	return true;
}
