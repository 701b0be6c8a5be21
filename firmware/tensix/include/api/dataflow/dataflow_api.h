// The free calls of a reader or a writer. docs/tensix/kernels.md says how they differ from
// silicon's.
#pragma once

#ifdef COMPILE_FOR_TRISC
#error "api/dataflow/dataflow_api.h is for readers and writers: a compute kernel cannot use the NoC"
#endif

#include "api/tensor/tensor_accessor.h"
#include "waferlab/dataflow/buffer_calls.h"
#include "waferlab/dataflow/page_calls.h"
#include "waferlab/dataflow/semaphore_calls.h"
#include "waferlab/dataflow/stateful_calls.h"
#include "waferlab/dataflow/transfer_calls.h"
