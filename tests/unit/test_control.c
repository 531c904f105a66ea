// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "capture/control.h"

static void source_none_does_not_stop_the_module(void **state)
{
	struct tc_control control = {
		.status = { .state = TC_CAPTURE_RECORDING, .source = TC_SOURCE_MODULE },
		.has_keeper = true,
		.allowed = TC_SOURCE_NONE,
		.directory = -1,
	};
	struct tc_error error;

	(void)state;
	assert_int_equal(tc_control_stop(&control, &error), -EPERM);
	assert_non_null(strstr(error.message, "--source module"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(source_none_does_not_stop_the_module),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
