// SPDX-License-Identifier: MIT
/* The system's CPython behind a main() that is linked with the sanitizers. */
#include <Python.h>

int main(int argc, char **argv)
{
	/* Python's own allocator would hide the bounds and lifetimes of objects. */
	setenv("PYTHONMALLOC", "malloc", 1);
	return Py_BytesMain(argc, argv);
}
