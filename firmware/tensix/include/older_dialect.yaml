# An overlay for clang, through which older kernels find api/compute as compute_kernel_api,
# and kernels that name a header from the root of tt-metal find ours.
version: 0
overlay-relative: true
root-relative: overlay-dir
roots:
  - {type: directory-remap, name: compute_kernel_api, external-contents: api/compute}
  - {type: directory-remap, name: tt_metal/hw/inc/api, external-contents: api}
