/* The objects that a program knows by number. */
#include "internal.h"

int add_handle(struct table *table, void *item)
{
    if (!table->vacancies && table->size == table->room) {
        table->room = 2 * table->room + 16;
        table->items = resize(table->items, table->room * sizeof *table->items);
        table->vacant = resize(table->vacant, table->room * sizeof *table->vacant);
    }
    int slot = table->vacancies ? table->vacant[--table->vacancies] : table->size++;
    table->items[slot] = item;
    return table->first + slot;
}

void *look_up(struct table *table, int handle)
{
    unsigned slot = (unsigned)handle - table->first;
    REQUIRE(handle, "the %s is null", table->noun);
    REQUIRE(slot < table->size, "%#x is given as the %s, but is none", handle, table->noun);
    REQUIRE(table->items[slot], "the %s has been freed", table->noun);
    return table->items[slot];
}

void *drop_handle(struct table *table, int *handle)
{
    void *item = look_up(table, *handle);
    int slot = table->vacant[table->vacancies++] = *handle - table->first;
    table->items[slot] = NULL;
    *handle = 0;
    return item;
}
