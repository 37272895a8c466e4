name: cytoteach
display_name: cytoteach
categories: [Segmentation, IO]
contributions:
  commands:
    - id: cytoteach.read
      title: Open a stack or a saved result
      python_name: cytoteach.napari.opening:reader_for
    - id: cytoteach.segment
      title: Segment nuclei or cells
      python_name: cytoteach.napari.panels:SegmentPanel
    - id: cytoteach.open
      title: Open a scene or a saved result
      python_name: cytoteach.napari.panels:OpenPanel
  readers:
    - command: cytoteach.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.lsm", "*.stk", "*.czi", "*.lif", "*.nd2",
        "*.oib", "*.oif", "*.ims", "*.dv", "*.r3d", "*.mrc", "*.map", "*.rec", "*.h5", "*.hdf5",
        "*.hdf", "*.hd5", "*.zarr", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.json", "*.csv"
      ]
  widgets:
    - command: cytoteach.segment
      display_name: Segment
    - command: cytoteach.open
      display_name: Open
