/* The options that `watch` and `start` share with the commands that ask a recorder. */
#pragma once
#include "cli/options.h"

#define DEFAULT_RECORDER_NAME "default"

/* Into a text. */
argument_parser parse_recorder_name, parse_output_folder;
