#pragma once
#include <stdbool.h>

/* Whether a frame of this name resumes a method after its await. The frames that called it are
 * those of whatever completed the task, mostly async methods that have already finished, so they
 * do not answer for what the resumed code does. */
bool resumes_await(const char *frame_name);
