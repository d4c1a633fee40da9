tasks:
  main:
    resources: {cpus: 0.5, memory_gb: 0.5, storage_gb: 0.01}
  huge:
    resources: {cpus: 9000}
