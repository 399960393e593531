description: Passes a message around two nodes with Open MPI. Each rank adds the name of its host.
parameters:
  options: "" # of mpirun
steps:
  - name: compile the ring
    run: |
      PATH=$PATH:/opt/amazon/openmpi/bin
      mpicc -x c -o "$HOME/ring" - <<'EOF'
      #include <mpi.h>
      #include <stdio.h>
      #include <string.h>
      #include <unistd.h>

      int main(int argc, char **argv) {
          char hosts[1024] = "";
          int rank, size;
          MPI_Init(&argc, &argv);
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          MPI_Comm_size(MPI_COMM_WORLD, &size);
          if (rank > 0) MPI_Recv(hosts, sizeof hosts, MPI_CHAR, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
          strcat(hosts, " ");
          gethostname(hosts + strlen(hosts), 256);
          MPI_Send(hosts, sizeof hosts, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
          if (rank == 0) {
              MPI_Recv(hosts, sizeof hosts, MPI_CHAR, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
              printf("ring:%s\n", hosts);
          }
          return MPI_Finalize();
      }
      EOF
      command -v mpirun
    capture:
      mpirun: stdout | trim
  - use: run-job.yaml
    with:
      args: [--nodes=2, --ntasks-per-node=1, "--wrap={{ mpirun }} --bind-to none {{ options }} ./ring"]
    capture:
      output: result.output
  - name: the message went through two hosts
    expect: (output | find_all("ring:(.*)") | join).split() | unique | list | length == 2
