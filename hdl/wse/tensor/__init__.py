"""The tensor engine: DSRs, threads, address generators and the datapath."""
