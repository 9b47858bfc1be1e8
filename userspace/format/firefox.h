/* The Firefox Profiler's processed format, gzipped. Its viewer upgrades the version that we write.
 */
#pragma once

#include "format/report.h"

GBytes *firefox_write(const Report *report);
