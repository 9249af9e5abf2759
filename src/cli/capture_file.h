#pragma once
#include "capture/capture.h"

/* Reads a .lens or .nettrace file, whatever its name, into an initialised capture and finishes it.
 * Warns of a cut or of damage. */
bool capture_file_load(const char *path, struct capture *capture, struct error *err);
