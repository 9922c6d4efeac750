// Starts a program with nothing but LD_LIBRARY_PATH, through the function of the C library that it
// is told:  starter FUNCTION PROGRAM ARGUMENT
// Where that function returns, this waits for the program and succeeds whatever became of it.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

int main(int, char** given) {
  const std::string how = given[1];
  std::string libraries = std::string("LD_LIBRARY_PATH=") + getenv("LD_LIBRARY_PATH");
  char *program = given[2], *argument = given[3];
  char *arguments[]{program, argument, nullptr}, *environment[]{libraries.data(), nullptr};
  const std::string line = "exec " + std::string(program) + " '" + argument + "'";
  pid_t child;
  siginfo_t ending;
  if (how == "system") return system(line.c_str()) == -1;
  if (how == "popen") return pclose(popen(line.c_str(), "w")) == -1;
  if (how == "posix_spawn") {
    return posix_spawn(&child, program, nullptr, nullptr, arguments, environment) ||
           wait(nullptr) != child;
  }
  if (how == "posix_spawnp") {
    return posix_spawnp(&child, program, nullptr, nullptr, arguments, environment) ||
           waitid(P_PID, child, &ending, WEXITED);
  }
  if (how == "vfork") {
    if ((child = vfork()) == 0) _exit(execve(program, arguments, environment));
    return waitpid(child, nullptr, 0) != child;
  }
  if (how == "fexecve") fexecve(open(program, O_RDONLY), arguments, environment);
  if (how == "execvpe") execvpe(program, arguments, environment);
  // More arguments than any processor passes in registers.
  if (how == "execle")
    execle(program, program, argument, "2", "3", "4", "5", "6", "7", "8", "9", nullptr,
           environment);
  environ = environment;
  if (how == "execv") execv(program, arguments);
  if (how == "execvp") execvp(program, arguments);
  if (how == "execl") execl(program, program, argument, nullptr);
  if (how == "execlp") execlp(program, program, argument, nullptr);
  perror(program);
  return 97;
}
