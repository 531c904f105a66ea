// SPDX-License-Identifier: MIT
#include "capture/control.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "capture/channel.h"

static bool is_gone(int result)
{
	return result == -ENOTCONN || result == -EOWNERDEAD;
}

static int ask_keeper(struct tc_control *control, struct tc_error *error)
{
	struct tc_request request = { .type = TC_REQUEST_STATUS };
	struct tc_reply reply;
	int result, lock;

	control->directory = tc_channel_open_directory(false, error);
	if (control->directory < 0)
		return control->directory == -ENOENT ? -ENOTCONN : control->directory;
	lock = tc_channel_lock(control->directory, LOCK_SH, error);
	if (lock < 0)
		return lock;
	/* Any start has ended. Holding on would let a suspended command block the next. */
	close(lock);

	result = tc_channel_call(control->directory, &request, -1, &reply, error);
	if (result)
		return result;
	if (reply.leaving)
		return -ENOTCONN;
	control->status = reply.status;
	control->has_keeper = true;
	control->keeper_pid = reply.keeper_pid;
	return 0;
}

static int attach_module(struct tc_control *control, struct tc_error *error)
{
	if (control->allowed == TC_SOURCE_NONE)
		return -ENODEV;
	return control->module ? 0 : tc_module_attach(&control->module, error);
}

static void explain_missing_keeper(struct tc_control *control, bool died)
{
	const struct tc_capture_status *status = &control->status;

	if (status->state == TC_CAPTURE_RECORDING && died)
		tc_error_set(&control->notice,
			     "the keeper (pid %u) died, but the module went on recording; "
			     "dump and stop still work",
			     status->starter_pid);
	else if (status->state == TC_CAPTURE_RECORDING)
		tc_error_set(&control->notice,
			     "the module's capture has no keeper here: it died, or has another "
			     "runtime directory; dump and stop still work");
	else if (died && status->state == TC_CAPTURE_EMPTY)
		tc_error_set(&control->notice, "the last keeper died, and its history is lost");
}

int tc_control_open(struct tc_control *control, enum tc_source_kind allowed, struct tc_error *error)
{
	int result;
	bool died;

	*control = (struct tc_control){ .status.source = TC_SOURCE_NONE, .allowed = allowed };
	result = ask_keeper(control, error);
	if (!is_gone(result))
		return result;
	died = result == -EOWNERDEAD;

	result = attach_module(control, error);
	if (!result)
		result = control->module->ops->status(control->module, &control->status, error);
	else if (result == -ENODEV)
		result = 0;
	explain_missing_keeper(control, died);
	return result;
}

bool tc_control_open_private(struct tc_control *control, enum tc_source_kind allowed)
{
	const int directory = tc_channel_open_private_directory();
	struct tc_request request = { .type = TC_REQUEST_STATUS };
	struct tc_error ignored;
	struct tc_reply reply;

	if (directory < 0)
		return false;
	if (tc_channel_call(directory, &request, -1, &reply, &ignored)) {
		close(directory);
		return false;
	}
	*control = (struct tc_control){ .status = reply.status,
					.has_keeper = true,
					.keeper_pid = reply.keeper_pid,
					.allowed = allowed,
					.directory = directory };
	return true;
}

void tc_control_close(struct tc_control *control)
{
	if (control->module)
		control->module->ops->release(control->module);
	if (control->directory >= 0)
		close(control->directory);
	control->module = NULL;
	control->directory = -1;
}

static int fail_with_notice(const struct tc_control *control, const char *problem,
			    struct tc_error *error)
{
	const char *notice = control->notice.message;

	return tc_fail(error, -ENODATA, "%s%s%s; begin a capture with 'tracectl start'", problem,
		       *notice ? ": " : "", notice);
}

/* Removes a dead keeper's socket, once nothing is left of its capture to explain. */
static void forget_dead_keeper(const struct tc_control *control)
{
	struct tc_request request = { .type = TC_REQUEST_STATUS };
	struct tc_error ignored;
	struct tc_reply reply;
	const int lock = tc_channel_lock(control->directory, LOCK_EX | LOCK_NB, &ignored);

	if (lock < 0)
		return;
	if (tc_channel_call(control->directory, &request, -1, &reply, &ignored) == -EOWNERDEAD)
		unlinkat(control->directory, TC_CHANNEL_SOCKET, 0);
	close(lock);
}

static bool can_use_module(const struct tc_control *control)
{
	return control->status.source == TC_SOURCE_MODULE && control->allowed != TC_SOURCE_NONE;
}

int tc_control_stop(struct tc_control *control, struct tc_error *error)
{
	struct tc_request request = { .type = TC_REQUEST_STOP };
	struct tc_reply reply;
	int result;

	if (control->status.state != TC_CAPTURE_RECORDING)
		return fail_with_notice(control, "no capture is running", error);
	if (control->status.source == TC_SOURCE_MODULE && !can_use_module(control))
		return tc_fail(error, -EPERM,
			       "the capture is of the kernel, which source 'none' leaves alone; "
			       "stop it with --source module");
	if (control->has_keeper) {
		result = tc_channel_call(control->directory, &request, -1, &reply, error);
		if (!result)
			control->status = reply.status;
		if (result == -ENOTCONN)
			return tc_source_fail_idle(error);
		if (result != -EOWNERDEAD || !can_use_module(control))
			return result;
	}
	result = attach_module(control, error) ?:
						 control->module->ops->stop(control->module, error);
	/* A keeper that died over the request may have got that far. */
	if (result == -ENODATA && control->has_keeper)
		result = 0;
	if (!result && control->directory >= 0)
		forget_dead_keeper(control);
	return result;
}

int tc_control_mark(struct tc_control *control, const char *text, struct tc_error *error)
{
	struct tc_request request = { .type = TC_REQUEST_MARK };
	struct tc_source_mark *mark = &request.mark;
	const size_t length = strlen(text);
	struct tc_reply reply;
	int result;

	if (length > sizeof(mark->text))
		return tc_fail(error, -EMSGSIZE,
			       "the mark has %zu bytes, and the limit is %zu; shorten it", length,
			       sizeof(mark->text));
	if (control->status.state != TC_CAPTURE_RECORDING)
		return fail_with_notice(control, "no capture is running", error);
	mark->length = length;
	memcpy(mark->text, text, length);
	/* The module records a mark under the thread that hands it over. */
	if (can_use_module(control))
		return attach_module(control, error) ?:
			       control->module->ops->mark(control->module, mark, error);

	mark->cpu = sched_getcpu();
	prctl(PR_GET_NAME, mark->comm);
	result = tc_channel_call(control->directory, &request, -1, &reply, error);
	return result == -ENOTCONN ? tc_source_fail_idle(error) : result;
}

int tc_control_check_history(const struct tc_control *control, struct tc_error *error)
{
	if (control->status.state != TC_CAPTURE_EMPTY)
		return 0;
	if (*control->notice.message)
		return fail_with_notice(control, "there is nothing to dump", error);
	return tc_fail(error, -ENODATA,
		       "there is nothing to dump: no history is held. Either no capture has begun "
		       "('tracectl start'), or the last one recorded nothing: without a kernel "
		       "source, only programs built with 'tracectl cc' are traced");
}

int tc_control_dump(struct tc_control *control, int fd, const char *name, uint64_t last_ns,
		    struct tc_error *error)
{
	struct tc_request request = { .type = TC_REQUEST_DUMP, .last_ns = last_ns };
	struct tc_reply reply;
	int result = tc_control_check_history(control, error);

	if (result)
		return result;
	if (control->has_keeper) {
		snprintf(request.file_name, sizeof(request.file_name), "%s", name);
		result = tc_channel_call(control->directory, &request, fd, &reply, error);
		if (!is_gone(result))
			return result;
		/* A stop may have sent the keeper away before it got to this request. */
		if (!can_use_module(control) || lseek(fd, 0, SEEK_CUR) != 0)
			return tc_fail(error, result,
				       "the keeper went away during the dump; try again");
	}
	return attach_module(control, error) ?:
		       tc_source_dump(control->module, fd, name, last_ns, error);
}
