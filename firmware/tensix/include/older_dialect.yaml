# An overlay for clang, through which older kernels find api/compute as compute_kernel_api.
version: 0
overlay-relative: true
root-relative: overlay-dir
roots:
  - {type: directory-remap, name: compute_kernel_api, external-contents: api/compute}
