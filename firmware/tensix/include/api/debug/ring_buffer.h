// As on silicon without its watcher, nothing is kept.
#pragma once

#define WATCHER_RING_BUFFER_PUSH(value)
