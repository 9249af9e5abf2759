#pragma once
#include "metadata/metadata.h"

/* Whether an assembly belongs to .NET or ASP.NET Core, and so not to the application. */
bool metadata_is_framework(struct metadata *metadata);
