"""Late values, with which many PEs whose params differ share one evaluation and one image.

A `Group` of tiles is evaluated at once. A number that differs among them is a `Late`, which stands
where an `int` would as the data of a known Value. Arithmetic on it gives another. Any code that
needs one answer from it, as a branch, a key or a text does, gets one: the tiles that would answer
otherwise leave the group, and are compiled later. So code that has never heard of a Late is still
right, and the rest of the compiler needs hooks only to keep groups large.
"""
