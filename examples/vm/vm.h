/* SPDX-License-Identifier: MIT */
/* A tree-walking VM that records type feedback and specialises from it. See README.md. */
#ifndef VM_H
#define VM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <tracecore/feedback.h>

enum type {
	NIL,
	INT,
	FLOAT,
	STRING,
	FUNCTION,
	CLASS,
	OBJECT,
	NR_TYPES
};

struct value {
	enum type type;
	union {
		int64_t integer;
		double real;
		const char *string;
		const struct function *function;
		struct object *object; /* of a CLASS too */
	};
};

/* Equal names are one symbol, so they compare by address. */
struct symbol {
	const char *text;
	struct function *function;
};

/* A layout. The objects that share one have the same class and the same fields in order. */
struct shape {
	const char *name;
	const struct object *class; /* or a class's parent, which may be NULL */
	struct symbol *const *fields;
	size_t nr_fields;
	uint32_t id; /* tracecore's */
	struct shape *next;
};

/* A class is an object that never changes, and whose fields are its methods. */
struct object {
	const struct shape *shape;
	struct shape *layouts; /* of a class's instances */
	struct value slots[];
};

/* One shape or callee that the profile predicts for a site. It is bound when it first turns up. */
struct guard {
	uint32_t id;
	const void *key; /* the shape, class or function to compare with */
	size_t slot;
	const struct value *method; /* if the name is not in a slot of the object's own */
	const struct shape *shape;  /* to create */
};

enum op {
	ADD,
	SUB,
	MUL,
	DIV,
	MOD,
	LESS,
	EQUAL,
	NR_OPS
};

struct node;
typedef struct value eval_fn(struct node *node, struct value *locals);

struct node {
	eval_fn *eval;
	struct node **args;
	size_t nr_args;
	struct value constant;
	size_t local;
	enum op op;
	const struct symbol *name;
	struct symbol **fields; /* the names of args[1] and on, in `class` and `new` */
	uint32_t line;
	struct node *next; /* in its function */

	enum tracecore_feedback_kind kind; /* 0 unless the node is a site */
	uint32_t offset;		   /* in its function's code */
	uint32_t site;			   /* tracecore's id, or 0 if we are not observing */
	struct guard *guards;
	size_t nr_guards;
};

struct function {
	const char *name;
	uint32_t line;
	size_t nr_params, nr_locals;
	struct node *body, *nodes;
	char *code; /* its tokens, so comments and spacing do not make it stale */
	size_t code_size;
	uint32_t id, callee, span; /* tracecore's: as a function, as a call target, in a trace */
	struct function *next;
};

struct vm {
	const char *path;
	struct function *functions;
	uint32_t type_ids[NR_TYPES];
	uint64_t nr_specialised, nr_misses;
};

extern struct vm vm;
extern const char *const type_names[NR_TYPES];

/* main.c. A line of 0 is left out of the message. */
__attribute__((noreturn, format(printf, 2, 3))) void fail(uint32_t line, const char *format, ...);
void *allocate(uint32_t line, size_t size);

/* parse.c */
void parse(FILE *file);
struct symbol *intern(const char *text);
bool parse_number(const char *text, uint32_t line, struct value *value);

/* operators.c */
extern const char *const op_names[NR_OPS];
extern eval_fn *const eval_ints[NR_OPS], *const eval_floats[NR_OPS];
eval_fn eval_operator;

/* objects.c */
eval_fn eval_class, eval_new, eval_get, eval_set;

/* control.c */
eval_fn eval_constant, eval_local, eval_let, eval_do, eval_if, eval_while, eval_print, eval_call;

/* feedback.c */
void name_program(const char *unit, bool observe);
uint32_t name_shape(const struct shape *shape, uint32_t parent);
void specialise_program(const char *unit, const char *path);
struct guard *bind_guard(struct node *node, uint32_t id, const void *key);

/* Most nodes are leaves, and an indirect call would cost more than their work. */
static inline struct value eval(struct node *node, struct value *locals)
{
	if (node->eval == eval_local)
		return locals[node->local];
	if (node->eval == eval_constant)
		return node->constant;
	return node->eval(node, locals);
}

static inline const struct guard *find_guard(const struct node *node, const void *key)
{
	for (size_t i = 0; i < node->nr_guards; i++)
		if (node->guards[i].key == key)
			return &node->guards[i];
	return NULL;
}

static inline void expect(const struct node *node, struct value value, enum type type)
{
	if (value.type != type)
		fail(node->line, "expected %s, found %s", type_names[type], type_names[value.type]);
}

#endif /* VM_H */
