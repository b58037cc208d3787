// Work between GPUs, apart from the GPUs: the choice of teams, the payloads and NCCL's log.
#include "src/locate/narrowing.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <random>

#include "kernels/payload.hpp"
#include "src/nccl/nccl_log.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

using Ranks = std::set<int>;

bool has(const Team& team, int rank) { return std::ranges::binary_search(team, rank); }

/// A job of like nodes, whose teams take what `behave` says.
struct Simulation {
  Simulation(int nodes, int each, bool in_nodes, const std::function<Trial(const Team&)>& behave) {
    std::vector<GpuPlace> places;
    std::vector<Team> teams(in_nodes ? nodes : 1);
    for (int rank = 0; rank < nodes * each; ++rank) {
      places.push_back({rank / each, "A", std::to_string(rank % each)});
      teams[in_nodes ? rank / each : 0].push_back(rank);
    }
    std::vector<Trial> first;
    std::ranges::transform(teams, std::back_inserter(first), behave);
    Narrowing narrowing(places, first, 0.25);
    for (; !(teams = narrowing.next_round()).empty(); ++rounds) {
      Ranks busy;
      for (const Team& team : teams) {
        for (const int rank : team) {
          EXPECT_TRUE(busy.insert(rank).second) << "rank " << rank << " is in two teams";
        }
        tried.push_back(team);
        narrowing.add(behave(team));
      }
    }
    accused = narrowing.accused();
  }

  int rounds = 0;
  std::vector<Team> tried;
  Ranks accused;
};

Trial faulty_if(const Team& team, bool is_faulty) {
  return {team, is_faulty, is_faulty ? missing : 1};
}

TEST(Narrowing, FindsAnyOneGpuOrPairOfANode) {
  for (int gpus = 3; gpus <= 16; ++gpus) {
    for (int one = 0; one < gpus; ++one) {
      for (int other = one; other < gpus; ++other) {
        const Simulation job(1, gpus, true, [&](const Team& team) {
          return faulty_if(team, has(team, one) && has(team, other));
        });
        ASSERT_EQ(job.accused, (Ranks{one, other})) << gpus << " GPUs";
      }
    }
  }
}

TEST(Narrowing, FindsAnyTwoGpusOfFour) {
  for (int one = 0; one < 4; ++one) {
    for (int other = one + 1; other < 4; ++other) {
      const Simulation job(1, 4, true, [&](const Team& team) {
        return faulty_if(team, has(team, one) || has(team, other));
      });
      EXPECT_EQ(job.accused, (Ranks{one, other}));
    }
  }
}

TEST(Narrowing, FindsNodesAndPairsAmongAThousandInFewRounds) {
  std::mt19937 random(1);
  for (int repeat = 0; repeat < 12; ++repeat) {
    const int nodes = repeat % 2 == 0 ? 1024 : 5 + static_cast<int>(random() % 1000);
    const auto one = static_cast<int>(random() % nodes);
    const auto other = static_cast<int>(random() % nodes);
    const auto levels = static_cast<int>(std::bit_width(static_cast<unsigned>(nodes - 1)));
    const Ranks both{2 * one, 2 * one + 1, 2 * other, 2 * other + 1};

    const Simulation node(nodes, 2, false,
                          [&](const Team& team) { return faulty_if(team, has(team, 2 * one)); });
    EXPECT_EQ(node.accused, (Ranks{2 * one, 2 * one + 1}));
    EXPECT_LE(node.rounds, nodes == 1024 ? levels + 2 : 3 * levels + 3);
    const Simulation two(nodes, 2, false, [&](const Team& team) {
      return faulty_if(team, has(team, 2 * one) || has(team, 2 * other));
    });
    EXPECT_EQ(two.accused, both);
    const Simulation pair(nodes, 2, false, [&](const Team& team) {
      return faulty_if(team, has(team, 2 * one) && has(team, 2 * other));
    });
    EXPECT_EQ(pair.accused, both);
    EXPECT_LE(pair.rounds, (nodes == 1024 ? 3 : 6) * levels + 3);
  }
}

TEST(Narrowing, AccusesTheWholeTeamOfWhatNoPartShows) {
  EXPECT_EQ(
      Simulation(1, 4, true, [](const Team& team) { return faulty_if(team, team.size() == 4); })
          .accused,
      (Ranks{0, 1, 2, 3}));
  const Simulation everywhere(64, 1, false, [](const Team& team) { return faulty_if(team, true); });
  EXPECT_EQ(everywhere.accused.size(), 64);
  EXPECT_EQ(everywhere.rounds, 7);
}

TEST(Narrowing, AHealthyJobCostsOnlyTheRoundsOfNeighbours) {
  const auto healthy = [](const Team& team) { return Trial{team, false, 1}; };
  EXPECT_EQ(Simulation(1024, 8, true, healthy).rounds, 0);
  EXPECT_EQ(Simulation(1024, 8, false, healthy).rounds, 2);
  EXPECT_EQ(Simulation(2, 8, false, healthy).rounds, 0);
}

TEST(Narrowing, ASlowNodesTeamsAreMirroredOnAGoodOne) {
  const Simulation job(
      3, 8, true, [](const Team& team) { return Trial{team, false, has(team, 13) ? 2. : 1.}; });
  EXPECT_TRUE(job.accused.empty());
  EXPECT_EQ(std::ranges::count_if(
                job.tried, [](const Team& team) { return team.size() == 2 && has(team, 13); }),
            2);
  for (Team team : job.tried) {
    if (team.front() >= 8) {
      std::ranges::for_each(team, [](int& rank) { rank -= 8; });
      EXPECT_TRUE(team.size() == 8 || std::ranges::count(job.tried, team) == 1);
    }
  }
}

TEST(Payload, AddendsGiveTheSumInAnyOrderAndEachCounts) {
  for (const int ranks : {1, 2, 7, 251, 1000, 100'000}) {
    for (Index index = 0; index < 20; ++index) {
      const auto term = [&](int sender) {
        return bit_cast<float>(Payload{.seed = 5, .sender = sender, .addends = ranks}.at(index));
      };
      float up = 0;
      float down = 0;
      for (int sender = 0; sender < ranks; ++sender) {
        ASSERT_NE(term(sender), 0);
        up += term(sender);
        down += term(ranks - 1 - sender);
      }
      EXPECT_EQ(up, term(Payload::all_added));
      EXPECT_EQ(down, up);
    }
  }
}

TEST(Payload, EveryBitTakesBothValuesAndDependsOnSampleSenderAndPlace) {
  Word ones = 0;
  Word zeros = 0;
  std::set<Word> words;
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    for (Index index = 0; index < 400; ++index) {
      const Word word = Payload{seed, Payload::each_in_turn, 100}.at(index);
      EXPECT_EQ(word, (Payload{seed, static_cast<int>(index / 100), 100}.at(index % 100)));
      ones |= word;
      zeros |= ~word;
      words.insert(word);
    }
  }
  EXPECT_EQ(ones & zeros, 0xFFFFFFFF);
  EXPECT_EQ(words.size(), 1600);
}

TEST(NcclLog, NamesEachTransportOnce) {
  using Transports = std::set<std::string>;
  EXPECT_EQ(transports_in("h:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read\n"
                          "h:1:2 [0] NCCL INFO Channel 01/0 : 0[0] -> 1[1] via P2P/direct pointer\n"
                          "h:1:2 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct\n"
                          "h:1:2 [0] NCCL INFO NVLS comm 0x5 headRank 0 nHeads 8\n"),
            (Transports{"NVLS", "P2P", "SHM"}));
  EXPECT_EQ(transports_in("Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/3/GDRDMA(PCI)\n"
                          "Channel 00/1 : 0[0] -> 8[0] [send] via NET/IB/2(1)/Shared\n"
                          "Channel 02/0 : 0[0] -> 8[0] [send] via NET/AWS Libfabric/0/GDRDMA\n"
                          "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"),
            (Transports{"NET/AWS Libfabric/GDRDMA", "NET/IB", "NET/IB/GDRDMA", "NET/Socket"}));
  EXPECT_EQ(transports_in("Channel 00/0 : 3[3] -> 4[0] via P2P/MNNVL\n"),
            std::set<std::string>{"P2P/MNNVL"});
  EXPECT_EQ(transports_in("GPU 0 / HCA 1 connected via C2C link\n\nUsing network IB\n via "),
            Transports{});
}

}  // namespace
}  // namespace gpumuster
