/* The viewer in web/, and the data that it shows. */
#pragma once

#include "format/report.h"

/* One page that holds the viewer and the report, and needs no network. */
GBytes *html_write(const Report *report);

/* JSON for the viewer's setData(). It holds no '<', so it is safe inside a script element. */
GBytes *html_viewer_data(const Profile *profile);
