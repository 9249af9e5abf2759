/* Methods that the runtime itself makes async, from .NET 11 on. Their signature has a task, but
 * their IL returns that task's result. */
#pragma once
#include "host/modules.h"

enum { FIRST_WITH_RUNTIME_ASYNC = 11 };

bool runtime_async_is_marked(const struct clrlens_module *module, uint32_t token);

/* If the method is marked and returns a task, sets `result` to the type that its IL returns. */
bool runtime_async_result(const struct clrlens_module *module, uint32_t token,
                          struct cursor *result);
