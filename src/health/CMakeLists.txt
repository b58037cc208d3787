gpumuster_folder(
  SOURCES contract.cpp
          expected.cpp
          finding.cpp
          judgement.cpp
          observed.cpp
          odd_bits.cpp
          peer_copies.cpp
          peers.cpp
          rates.cpp
          site.cpp
          suspects.cpp
          waivers.cpp
  USES record rules)
