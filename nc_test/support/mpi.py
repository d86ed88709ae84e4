"""The variables with which tests start Open MPI."""

# Shared memory and loopback only, on however few cores.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_if_base_do_not_resolve": 1,
    "OMPI_MCA_mpi_yield_when_idle": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "OMPI_MCA_odls_base_sigkill_timeout": 0,
    "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio",
}
