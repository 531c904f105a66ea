// SPDX-License-Identifier: MIT
/*
 * Building a shape's text is slow, so ids are cached under a 64-bit hash of what the text depends
 * on. A type enters it by its version tag, which unlike its address is never reused and changes
 * when the type does. A class that holds a counter changes all the time, so behind each entry for
 * a tag stands one for the names themselves.
 */
#include "python/shapes.h"

#include <stdbool.h>

#define Py_BUILD_CORE
#include <internal/pycore_dict.h>
#include <internal/pycore_moduleobject.h>

#include "python/sites.h"
#include "python/text.h"

#define CACHE_BITS 14
#define FIELDS_MAX SHARED_KEYS_MAX_SIZE

/* Where Py_TPFLAGS_MANAGED_DICT puts them, in words before the object. One at most is set. */
#define MANAGED_VALUES 4
#define MANAGED_DICT 3

enum role {
	TYPE = 1,
	TYPE_NAME,
	CLASS,
	MODULE,
	VALUES,
	FIELDS,
	MANY_FIELDS,
	BUILTIN,
	DESCRIPTOR,
	CALLABLE
};

/* The start of a method-wrapper, which no header declares. */
struct method_wrapper {
	PyObject base;
	PyObject *descriptor;
};

static struct entry {
	uint64_t key;
	uint32_t shape;
} cache[1 << CACHE_BITS];

static PyObject *absent_name;

int tc_py_shapes_init(void)
{
	absent_name = PyUnicode_InternFromString("<tracecore>");
	return absent_name ? 0 : -1;
}

static uint64_t mix(uint64_t key, uint64_t word)
{
	return ((key << 29 | key >> 35) ^ word) * 0x9e3779b97f4a7c15;
}

static uint64_t key_of(enum role role, uint32_t id)
{
	return mix(0, (uint64_t)role << 32 | id);
}

/* Of a str, whatever __hash__ a subclass has. */
static uint64_t hash_of(PyObject *text)
{
	const Py_hash_t known = ((PyASCIIObject *)text)->hash;

	return known != -1 ? known : PyUnicode_Type.tp_hash(text);
}

static struct entry *entry_of(uint64_t key)
{
	return &cache[key >> (64 - CACHE_BITS)];
}

static uint32_t remember(uint64_t key, uint32_t shape)
{
	*entry_of(key) = (struct entry){ key, shape };
	return shape;
}

/* Evaluates @make only on a miss. */
#define CACHED(key, make) (entry_of(key)->key == (key) ? entry_of(key)->shape : remember(key, make))

static PyObject *type_name(PyTypeObject *type)
{
	if (!(type->tp_flags & Py_TPFLAGS_HEAPTYPE))
		return PyUnicode_FromFormat("%s", type->tp_name);
	return tc_py_qualified(type->tp_dict, "__module__",
			       ((PyHeapTypeObject *)type)->ht_qualname);
}

static __attribute__((noinline)) uint32_t name_type(PyTypeObject *type, const char *before,
						    const char *after)
{
	PyObject *name = type_name(type);

	if (name)
		Py_SETREF(name, PyUnicode_FromFormat("%s%U%s", before, name, after));
	return tc_py_shape(name, NULL, 0);
}

static uint32_t heap_type_shape(PyTypeObject *type)
{
	PyObject *module = tc_py_module_name(type->tp_dict, "__module__");
	uint64_t key = mix(key_of(TYPE_NAME, 0), hash_of(((PyHeapTypeObject *)type)->ht_qualname));

	key = mix(key, module ? hash_of(module) : 0);
	return CACHED(key, name_type(type, "", ""));
}

static __attribute__((noinline)) uint32_t meet_type(PyTypeObject *type)
{
	const uint32_t shape = type->tp_flags & Py_TPFLAGS_HEAPTYPE ? heap_type_shape(type) :
								      name_type(type, "", "");

	/* A lookup gives the type a tag, if it can have one. It would also ready the type. */
	if (!type->tp_version_tag && type->tp_flags & Py_TPFLAGS_READY)
		_PyType_Lookup(type, absent_name);
	return type->tp_version_tag ? remember(key_of(TYPE, type->tp_version_tag), shape) : shape;
}

uint32_t tc_py_type_shape(PyTypeObject *type)
{
	const uint64_t key = key_of(TYPE, type->tp_version_tag);

	return entry_of(key)->key == key ? entry_of(key)->shape : meet_type(type);
}

static uint32_t class_object_shape(PyTypeObject *type)
{
	const uint64_t key = key_of(CLASS, tc_py_type_shape(type));

	return CACHED(key, name_type(type, "class ", ""));
}

static uint32_t module_shape(PyModuleObject *module)
{
	PyObject *name = module->md_name;
	uint64_t key;

	if (!name)
		return tc_py_type_shape(Py_TYPE(module));
	key = mix(key_of(MODULE, 0), hash_of(name));
	return CACHED(key, tc_py_shape(PyUnicode_FromFormat("module %U", name), NULL, 0));
}

/* PyModule_Check() would walk the bases of every other object. */
static bool is_namespace(PyObject *object)
{
	return PyType_Check(object) || PyModule_CheckExact(object);
}

uint32_t tc_py_receiver_shape(PyObject *object)
{
	if (!is_namespace(object))
		return tc_py_type_shape(Py_TYPE(object));
	return PyType_Check(object) ? class_object_shape((PyTypeObject *)object) :
				      module_shape((PyModuleObject *)object);
}

static __attribute__((noinline)) uint32_t name_layout(PyTypeObject *type, PyDictKeysObject *keys,
						      const PyDictValues *values)
{
	const PyDictUnicodeEntry *entries = DK_UNICODE_ENTRIES(keys);
	PyObject *fields[FIELDS_MAX];
	size_t nr = 0;

	for (Py_ssize_t i = 0; i < keys->dk_nentries && nr < FIELDS_MAX; i++) {
		if (values ? values->values[i] : entries[i].me_value)
			fields[nr++] = entries[i].me_key;
	}
	return tc_py_shape(type_name(type), fields, nr);
}

/* @values is NULL if @keys holds them. */
static uint32_t fields_shape(PyTypeObject *type, PyDictKeysObject *keys, const PyDictValues *values)
{
	const PyDictUnicodeEntry *entries = DK_UNICODE_ENTRIES(keys);
	uint64_t key = key_of(FIELDS, tc_py_type_shape(type));

	for (Py_ssize_t i = 0; i < keys->dk_nentries; i++) {
		if (values ? values->values[i] : entries[i].me_value)
			key = mix(key, hash_of(entries[i].me_key));
	}
	return CACHED(key, name_layout(type, keys, values));
}

/*
 * The values of an instance without a dict. Its type's shared keys only grow, so the indices in
 * use fix the names. They stand backwards before the values, after two bytes of sizes.
 */
static uint32_t values_shape(PyTypeObject *type, const PyDictValues *values)
{
	PyDictKeysObject *keys = ((PyHeapTypeObject *)type)->ht_cached_keys;
	const uint64_t *word = (const uint64_t *)values - 1;
	unsigned int bytes = ((const uint8_t *)values)[-2] + 2;
	uint64_t key = key_of(VALUES, type->tp_version_tag);

	if (!type->tp_version_tag)
		return fields_shape(type, keys, values);
	for (; bytes > 8; bytes -= 8)
		key = mix(key, *word--);
	key = mix(key, *word >> (64 - 8 * bytes));
	return CACHED(key, fields_shape(type, keys, values));
}

static uint32_t dict_shape(PyTypeObject *type, const PyDictObject *dict)
{
	uint64_t key;

	if (!dict->ma_used)
		return tc_py_type_shape(type);
	if (dict->ma_used <= FIELDS_MAX && DK_IS_UNICODE(dict->ma_keys))
		return fields_shape(type, dict->ma_keys, dict->ma_values);
	key = key_of(MANY_FIELDS, tc_py_type_shape(type));
	return CACHED(key, name_type(type, "", "{...}"));
}

uint32_t tc_py_layout_shape(PyObject *object)
{
	PyTypeObject *type = Py_TYPE(object);
	const PyDictObject *dict = NULL;

	if (is_namespace(object))
		return tc_py_receiver_shape(object);
	if (type->tp_flags & Py_TPFLAGS_MANAGED_DICT) {
		const PyDictValues *values = ((PyDictValues **)object)[-MANAGED_VALUES];

		if (values)
			return values_shape(type, values);
		dict = ((PyDictObject **)object)[-MANAGED_DICT];
	} else if (type->tp_dictoffset) {
		dict = (PyDictObject *)*_PyObject_GetDictPtr(object);
	}
	return dict ? dict_shape(type, dict) : tc_py_type_shape(type);
}

/* Whether it can be a field, and is not one that every class has. */
static bool is_member(PyObject *name)
{
	static const char *const implicit[] = { "__module__", "__doc__", "__dict__",
						"__weakref__" };

	if (!PyUnicode_Check(name))
		return false;
	for (size_t i = 0; i < Py_ARRAY_LENGTH(implicit); i++) {
		if (!PyUnicode_CompareWithASCIIString(name, implicit[i]))
			return false;
	}
	return true;
}

uint32_t tc_py_class_shape(PyTypeObject *type)
{
	/* A static type has neither bases nor a dict until it is readied. */
	const Py_ssize_t nr_bases = type->tp_bases ? PyTuple_GET_SIZE(type->tp_bases) : 0;
	PyObject *name = type_name(type), *fields[FIELDS_MAX], *field;
	Py_ssize_t at = 0;
	size_t nr = 0;

	for (Py_ssize_t i = 0; name && i < nr_bases; i++) {
		PyObject *base = type_name((PyTypeObject *)PyTuple_GET_ITEM(type->tp_bases, i));

		Py_SETREF(name, base ? PyUnicode_FromFormat("%U%s%U%s", name, i ? ", " : "(", base,
							    i + 1 < nr_bases ? "" : ")") :
				       NULL);
		Py_XDECREF(base);
	}
	while (name && type->tp_dict && PyDict_Next(type->tp_dict, &at, &field, NULL)) {
		if (!is_member(field))
			continue;
		if (nr == FIELDS_MAX) {
			Py_SETREF(name, PyUnicode_FromFormat("%U{...}", name));
			return tc_py_shape(name, NULL, 0);
		}
		fields[nr++] = field;
	}
	return tc_py_shape(name, fields, nr);
}

static __attribute__((noinline)) uint32_t name_method(PyTypeObject *type, PyObject *method)
{
	PyObject *name = type_name(type);

	if (name)
		Py_SETREF(name, PyUnicode_FromFormat("%U.%U", name, method));
	return tc_py_shape(name, NULL, 0);
}

/* So that a bound method of a subclass is the same target as the base's descriptor. */
static PyTypeObject *defining_type(PyTypeObject *type, const PyMethodDef *method)
{
	for (PyTypeObject *base = type; base; base = base->tp_base) {
		for (const PyMethodDef *own = base->tp_methods; own && own->ml_name; own++) {
			if (own == method)
				return base;
		}
	}
	return type;
}

static __attribute__((noinline)) uint32_t name_builtin(const PyCFunctionObject *function,
						       PyTypeObject *owner)
{
	PyObject *name = PyUnicode_FromFormat("%s", function->m_ml->ml_name);
	PyObject *self = function->m_self;
	uint32_t shape;

	if (!name || !owner)
		return tc_py_shape(name, NULL, 0);
	if (PyModule_Check(self)) {
		Py_SETREF(name,
			  tc_py_qualified(((PyModuleObject *)self)->md_dict, "__name__", name));
		return tc_py_shape(name, NULL, 0);
	}
	shape = name_method(defining_type(owner, function->m_ml), name);
	Py_DECREF(name);
	return shape;
}

static uint32_t builtin_shape(const PyCFunctionObject *function)
{
	PyObject *self = function->m_self;
	PyTypeObject *owner = !self		 ? NULL :
			      PyType_Check(self) ? (PyTypeObject *)self :
						   Py_TYPE(self);
	uint64_t key = key_of(BUILTIN, owner ? tc_py_type_shape(owner) : 0);

	key = mix(mix(key, (uintptr_t)function->m_ml), (uintptr_t)function->m_ml->ml_name);
	return CACHED(key, name_builtin(function, owner));
}

static uint32_t descriptor_shape(PyObject *descriptor)
{
	PyTypeObject *type = PyDescr_TYPE(descriptor);
	PyObject *name = PyDescr_NAME(descriptor);
	const uint64_t key = mix(key_of(DESCRIPTOR, tc_py_type_shape(type)), hash_of(name));

	return CACHED(key, name_method(type, name));
}

uint32_t tc_py_callee_shape(PyObject *callee)
{
	PyTypeObject *type;
	uint64_t key;

	while (PyMethod_Check(callee))
		callee = PyMethod_GET_FUNCTION(callee);
	type = Py_TYPE(callee);
	if (type == &PyFunction_Type)
		return tc_py_function_shape((PyFunctionObject *)callee);
	if (type == &PyCFunction_Type || type == &PyCMethod_Type)
		return builtin_shape((PyCFunctionObject *)callee);
	if (type == &PyMethodDescr_Type || type == &PyWrapperDescr_Type)
		return descriptor_shape(callee);
	if (type == &_PyMethodWrapper_Type)
		return descriptor_shape(((struct method_wrapper *)callee)->descriptor);
	if (PyType_Check(callee))
		return class_object_shape((PyTypeObject *)callee);
	key = key_of(CALLABLE, tc_py_type_shape(type));
	return CACHED(key, name_type(type, "", ".__call__"));
}
