// A page of a tensor, and the ranges of pages that a kernel loops over.
#pragma once

namespace tensor_accessor {

class Page {
    uint64_t address;
    uint32_t number;

public:
    WAFERLAB_API Page(uint64_t noc_addr, uint32_t page_id) : address(noc_addr), number(page_id) {}
    WAFERLAB_API uint64_t noc_addr() const { return address; }
    WAFERLAB_API uint32_t page_id() const { return number; }
};

}  // namespace tensor_accessor

namespace waferlab {

// The pages at the positions from `first` up to `last`. `Source` says which have one, and gives it.
template <typename Source>
struct PageRange {
    Source source;
    uint32_t first, last;

    class iterator {
        Source source;
        uint32_t position, last;
        mutable tensor_accessor::Page page{0, 0};

        WAFERLAB_API void settle() {
            while (position < last && !source.has(position)) ++position;
            if (position > last) position = last;
        }

    public:
        WAFERLAB_API iterator(Source from, uint32_t start, uint32_t end) :
            source(from), position(start), last(end) {
            settle();
        }
        WAFERLAB_API const tensor_accessor::Page& operator*() const {
            return page = source.at(position);
        }
        WAFERLAB_API const tensor_accessor::Page* operator->() const { return &**this; }
        WAFERLAB_API tensor_accessor::Page operator[](uint32_t steps) const {
            return *(*this + steps);
        }
        WAFERLAB_API iterator& operator+=(uint32_t steps) {
            position += steps;
            settle();
            return *this;
        }
        WAFERLAB_API iterator operator+(uint32_t steps) const { return iterator(*this) += steps; }
        WAFERLAB_API iterator& operator++() { return *this += 1; }
        WAFERLAB_API iterator operator++(int) {
            const iterator before = *this;
            ++*this;
            return before;
        }
        WAFERLAB_API bool operator==(const iterator& other) const {
            return position == other.position;
        }
        WAFERLAB_API auto operator<=>(const iterator& other) const {
            return position <=> other.position;
        }
    };

    WAFERLAB_API iterator begin() const { return {source, first, last}; }
    WAFERLAB_API iterator end() const { return {source, last, last}; }
    WAFERLAB_API iterator cbegin() const { return begin(); }
    WAFERLAB_API iterator cend() const { return end(); }
};

template <typename Accessor>
struct TensorPages {
    const Accessor* accessor;

    WAFERLAB_API bool has(uint32_t) const { return true; }
    WAFERLAB_API tensor_accessor::Page at(uint32_t page) const {
        return {accessor->get_noc_addr(page), page};
    }
};

template <typename Accessor>
struct ShardPages {
    const Accessor* accessor;
    uint32_t shard;

    WAFERLAB_API bool has(uint32_t position) const {
        return accessor->dspec().page_at({shard, position}) != Accessor::DSpec::no_page;
    }
    WAFERLAB_API tensor_accessor::Page at(uint32_t position) const {
        const uint32_t offset = position * accessor->get_aligned_page_size();
        const uint32_t page = accessor->dspec().page_at({shard, position});
        return {accessor->get_shard_noc_addr(shard, offset), page};
    }
};

}  // namespace waferlab
