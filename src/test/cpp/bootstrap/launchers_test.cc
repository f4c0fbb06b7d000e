#include "bootstrap/launchers.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <future>

#include "bootstrap/variables.h"
#include "net/stream.h"

namespace narrowcast::bootstrap {
namespace {

/// A launcher as its source has it: the parent of its ranks, and what it sets for one of them.
struct Recipe {
  std::string parent;
  /// R stands for the rank and N for the size, where either is a whole value.
  std::string variables;
  /// Whether the parent is a daemon that holds none of the environment that it passes on.
  bool is_remote = false;

  std::string for_rank(int rank, int size) const {
    std::string list;
    for (const auto& [name, value] : parse_variables(variables)) {
      list += text(' ', name, '=', value == "R" ? text(rank) : value == "N" ? text(size) : value);
    }
    return list;
  }
};

const Recipe kRun{"java", "NARROWCAST_RANK=R NARROWCAST_SIZE=N NARROWCAST_RUN=127.0.0.1:9"};
const Recipe kTorchrun{"torchrun", "RANK=R WORLD_SIZE=N LOCAL_WORLD_SIZE=N TORCHELASTIC_RUN_ID=a"};
const Recipe kPod{"shim", "RANK=R WORLD_SIZE=N MASTER_ADDR=master"};
const Recipe kOpenMpi{"mpirun",
                      "OMPI_COMM_WORLD_RANK=R OMPI_COMM_WORLD_SIZE=N OMPI_COMM_WORLD_LOCAL_SIZE=N "
                      "PMIX_RANK=R PMIX_NAMESPACE=7"};
const Recipe kHydra{"hydra_pmi_proxy", "PMI_RANK=R PMI_SIZE=N PMI_FD=6 MPI_LOCALNRANKS=N"};
const Recipe kGforker{"mpiexec.gforker", "PMI_RANK=R PMI_SIZE=N PMI_FD=6"};
const Recipe kSrun{"slurmstepd",
                   "SLURM_PROCID=R SLURM_STEP_NUM_TASKS=N SLURM_JOB_ID=5 SLURM_STEP_ID=0", true};
const Recipe kSrunPmi{"slurmstepd", kSrun.variables + " PMI_RANK=R PMI_SIZE=N PMI_FD=6", true};
const Recipe kSrunPmix{"slurmstepd", kSrun.variables + " PMIX_RANK=R PMIX_NAMESPACE=s", true};

/// A line of processes, built from the top down.
class Lineage {
 public:
  Lineage& launch(const Recipe& recipe, int rank, int size) {
    add(recipe.parent, {}, recipe.is_remote ? "" : variables_, 10 + launches_++);
    if (recipe.is_remote) ancestors_.resize(1);
    return set(recipe.for_rank(rank, size));
  }

  /// Adds a process that starts the next one with the environment that it got.
  Lineage& through(const std::vector<std::string>& command, int pid) {
    add(command.front(), command, variables_, pid);
    return *this;
  }

  Lineage& set(const std::string& variables) {
    variables_ += ' ' + variables;
    return *this;
  }

  Launch read() const {
    const Variables environment(variables_);
    return innermost_launch(ancestors_);
  }

 private:
  void add(const std::string& name, const std::vector<std::string>& arguments,
           const std::string& variables, int pid) {
    ancestors_.insert(ancestors_.begin(), {pid, "1", name, arguments, parse_variables(variables)});
  }

  std::vector<os::Ancestor> ancestors_;
  std::string variables_;
  int launches_ = 0;
};

TEST(Launchers, TheInnermostDecidesHoweverTheyNest) {
  const std::vector<Recipe> recipes = {kRun,     kTorchrun, kPod,     kOpenMpi, kHydra,
                                       kGforker, kSrun,     kSrunPmi, kSrunPmix};
  for (const Recipe& outer : recipes) {
    for (const Recipe& inner : recipes) {
      for (const auto& [outer_size, size] : {std::pair{1, 3}, {2, 3}, {3, 2}, {2, 1}}) {
        SCOPED_TRACE(text(inner.for_rank(0, size), " within", outer.for_rank(0, outer_size)));
        std::string job;
        for (int rank = 0; rank < size; ++rank) {
          Lineage lineage;
          lineage.launch(outer, 0, outer_size).launch(inner, rank, size);
          if (rank == 1) lineage.through({"sh", "wrapper"}, 100);
          const Launch launch = lineage.read();
          EXPECT_EQ(launch.rank, rank);
          EXPECT_EQ(launch.size, size);
          if (rank == 0) job = launch.job;
          EXPECT_EQ(launch.job, job);
        }
      }
    }
  }
}

TEST(Launchers, HydraWithinHydraIsAJobOfItsOwnEvenWithTheSameNumbers) {
  const auto job_of = [](int rank) {
    return Lineage().launch(kHydra, 0, 2).launch(kHydra, rank, 2).read().job;
  };
  EXPECT_EQ(job_of(0), job_of(1));
  EXPECT_NE(job_of(0), Lineage().launch(kHydra, 0, 2).read().job);
}

TEST(Launchers, WithTheAncestorsHiddenSeveralRanksOutweighOne) {
  for (const Recipe& one : {kPod, kTorchrun, kOpenMpi, kSrun}) {
    for (const Recipe& several : {kOpenMpi, kHydra, kGforker, kSrun, kTorchrun}) {
      EXPECT_EQ(Lineage().set(one.for_rank(0, 1) + several.for_rank(1, 2)).read().size, 2)
          << several.parent << " with " << one.parent;
    }
  }
}

TEST(Launchers, AWorldOfOneWithinALargerJobSaysSoUnlessItWasAskedFor) {
  const auto notice_of = [](const Recipe& inner, int outer_size) {
    return Lineage().launch(kOpenMpi, 0, outer_size).launch(inner, 0, 1).read().notice;
  };
  EXPECT_NE(notice_of(kTorchrun, 2).find("OMPI_COMM_WORLD_SIZE=2"), std::string::npos);
  EXPECT_EQ(notice_of(kTorchrun, 1), "");
  EXPECT_EQ(notice_of(kRun, 2), "");
}

TEST(Launchers, AScriptMayCopySrunsNumbersForPyTorch) {
  const auto launch_of = [](int rank, int hosts) {
    return Lineage()
        .launch(kSrun, rank, 2)
        .set(text("SLURM_STEP_NUM_NODES=", hosts))
        .through({"sh", "wrapper"}, 100 + rank)
        .set(kPod.for_rank(rank, 2))
        .read();
  };
  EXPECT_EQ(launch_of(1, 1).hosts, Launch::Hosts::kOne);
  EXPECT_EQ(launch_of(1, 1).job, launch_of(0, 1).job);
  EXPECT_EQ(launch_of(1, 2).hosts, Launch::Hosts::kSeveral);
  EXPECT_TRUE(launch_of(1, 2).has_master);
}

TEST(Launchers, UnderSrunPtyWhatIsTypedRunsAloneAndAScriptIsARank) {
  for (const Recipe& srun : {kSrun, kSrunPmi, kSrunPmix}) {
    const auto task = [&](const std::vector<std::string>& command) {
      return Lineage()
          .launch(srun, 0, 4)
          .set("SLURM_PTY_PORT=9 SLURM_TASK_PID=100")
          .through(command, 100);
    };
    EXPECT_EQ(task({"bash"}).read().size, 1);
    EXPECT_EQ(task({"bash", "--rcfile", "rc", "-i"}).through({"sh", "train"}, 101).read().size, 1);
    EXPECT_NE(task({"zsh", "-l"}).read().notice.find("srun --pty"), std::string::npos);
    EXPECT_EQ(task({"bash", "train"}).read().size, 4);
    EXPECT_EQ(task({"bash"}).launch(kHydra, 0, 4).read().size, 4);
    EXPECT_EQ(task({"bash"}).launch(srun, 0, 2).set(text("SLURM_TASK_PID=", getpid())).read().size,
              2);
  }
}

TEST(Launchers, AProcessManagerAtAPortIsAskedOnceAndNotBehindMpisBack) {
  using namespace os;
  const Deadline deadline{Clock::now() + std::chrono::seconds(60)};
  const Descriptor listener = listen_at(Address::resolve({"127.0.0.1", 0}).front());
  const std::string port = "PMI_PORT=" + Address::of_socket(listener.get()).to_string();
  const std::string expected = "cmd=initack pmiid=2\ncmd=finalize\n";
  auto heard = std::async(std::launch::async, [&] {
    deadline.await(listener, kReadable);
    net::Stream rank(accept_from(listener));
    const std::string answers =
        "cmd=initack\ncmd=set size=5\ncmd=set rank=2\ncmd=set debug=0\ncmd=finalize_ack\n";
    rank.write_all(answers, deadline);
    std::string questions(expected.size(), '\0');
    rank.read_all({questions.data(), questions.size()}, deadline);
    return questions;
  });
  const Lineage rank = Lineage().set(port + " PMI_ID=2 MPI_LOCALNRANKS=3");
  EXPECT_EQ(rank.read().size, 5);
  EXPECT_EQ(heard.get(), expected);
  const Descriptor mpi = connect_to_any({Address::of_socket(listener.get())}, deadline);
  EXPECT_EQ(rank.read().hosts, Launch::Hosts::kSeveral);
  try {
    Lineage().set(port + " PMI_ID=0").read();
    ADD_FAILURE() << "displaced MPI's connection";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("MPI is using"), std::string::npos) << error.what();
  }
}

}  // namespace
}  // namespace narrowcast::bootstrap
