#pragma once

/* A heap text, FOLDER/SUBJECT-DATE-TIME-PID.lens, that names no file yet. The PID is ours, so that
 * no other run picks it. Of `subject`, only letters and digits are kept. `folder` may be NULL.
 * The name comes after `previous`, if that is given, even where earlier files have been deleted. */
char *capture_path_choose(const char *folder, const char *subject, const char *previous);
