// A waypoint tells silicon's Watcher roughly where a core is. Our reports give the line itself.
#pragma once

#define WAYPOINT(name)
