// SPDX-License-Identifier: MIT
/* The API, and what C++ adds. */
#include <errno.h>
#include <tracecore/tracecore.h>

#include "scenario.h"

struct span {
	CALL explicit span(const char *name)
	{
		tracecore_begin(name);
	}
	CALL ~span()
	{
		tracecore_end();
	}
};

extern "C" {

CALL void leaf()
{
	NOT_TAIL();
}

CALL void with_arg(int value)
{
	tracecore_arg(value);
}

CALL void marked()
{
	errno = EDOM;
	tracecore_mark("a mark");
	CHECK(errno == EDOM);
}

CALL void typed(int i)
{
	/* Its last word reads as an enter. */
	const uint64_t data[] = { static_cast<uint64_t>(i), 0x2000100100000000 };

	tracecore_event(7, data, sizeof(data));
}

CALL void events()
{
	with_arg(1000);
	leaf();
	marked();
	for (int i = 0; i < 2000; i++)
		typed(i);
}

CALL void spans()
{
	tracecore_begin("outer");
	{
		const span guard("inner");

		leaf();
	}
	tracecore_end();
	tracecore_end(); /* one too many */
	leaf();
}

CALL void thrower()
{
	throw 7;
}

CALL void passer()
{
	thrower();
}

CALL void exceptions()
{
	int caught = 0;

	try {
		passer();
	} catch (int value) {
		caught = value;
	}
	CHECK(caught == 7);
	leaf();
}
}

MAIN({ "events", events }, { "spans", spans }, { "exceptions", exceptions })
