// As on silicon without its watcher, a pause does nothing.
#pragma once

#define PAUSE()
