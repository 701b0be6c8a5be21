// The commands and shapes that the API's enumerations stand for.
#pragma once

#include "api/compute/common_globals.h"

namespace waferlab::compute {

template <EltwiseBinaryType type>
consteval Op op_of() {
    static_assert(type == ELWADD || type == ELWSUB || type == ELWMUL,
                  "the matrix unit has only ELWADD, ELWSUB and ELWMUL");
    return type == ELWADD ? Op::Add : type == ELWSUB ? Op::Subtract : Op::Multiply;
}

consteval Shape shape_of(BroadcastType type) {
    switch (type) {
        case BroadcastType::NONE: return Shape::Whole;
        case BroadcastType::COL: return Shape::Column;
        case BroadcastType::ROW: return Shape::Row;
        case BroadcastType::SCALAR: return Shape::Element;
    }
}

// Each row reduces to one element, so together they leave a column.
consteval Shape shape_of(ReduceDim dimension) {
    switch (dimension) {
        case REDUCE_ROW: return Shape::Column;
        case REDUCE_COL: return Shape::Row;
        case REDUCE_SCALAR: return Shape::Element;
    }
}

}  // namespace waferlab::compute
