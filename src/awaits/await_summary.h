/* Counts equal chains together, and gives each request and each blocked thread its chain. */
#pragma once
#include "awaits/await_look.h"

/* `awaits` holds the result of the look before, or is zeroed. It is replaced. */
void await_summarise(const struct await_look *look, struct awaits *awaits);
