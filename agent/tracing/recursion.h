#pragma once
#include "clrlens_plugin.h"

/* Whether the IL of `caller` has a call of `callee`, or of an instantiation of it. Both are
 * MethodDef tokens of the module. */
bool method_calls(const struct clrlens_module *module, uint32_t caller, uint32_t callee);
