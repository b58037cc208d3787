#include <algorithm>
#include <limits>
#include <random>

#include "kernels/exact/expansion.hpp"
#include "kernels/exact/float_bins.hpp"
#include "kernels/exact/host.hpp"
#include "kernels/reference.hpp"
#include "src/benchmarks/reduction.hpp"
#include "tests/kernels/big_number.hpp"
#include "tests/kernels/devices.hpp"

namespace gpumuster {
namespace {

constexpr double largest = std::numeric_limits<double>::max();
constexpr double tiniest = std::numeric_limits<double>::denorm_min();
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
using Adder = std::function<exact::Accumulator(const std::vector<T>&, const std::vector<T>&)>;

/// A sum where `y` is empty.
template <class T>
exact::Accumulator on_host(const std::vector<T>& x, const std::vector<T>& y) {
  return exact::host_total(x.data(), y.empty() ? nullptr : y.data(), std::ssize(x));
}

template <class T>
Adder<T> on_device(Device& device, Impl impl) {
  return [&device, impl](const std::vector<T>& x, const std::vector<T>& y) {
    const auto left = make_vector<T>(device, impl, std::ssize(x));
    const auto right = make_vector<T>(device, impl, std::ssize(y));
    left->upload(x.data(), std::ssize(x));
    right->upload(y.data(), std::ssize(y));
    const auto kernel =
        make_reduction<T>(device, impl, y.empty() ? Terms::values : Terms::products, std::ssize(x));
    kernel->enqueue(left->data(), right->data(), std::ssize(x));
    return std::get<exact::Accumulator>(kernel->wait());
  };
}

void expect_known_answers(const Adder<double>& add) {
  struct Known {
    std::vector<double> x;
    std::vector<double> y;
    double answer;
  };
  for (const Known& known : std::vector<Known>{{{}, {}, 0},
                                               {{1e300, 1e-300, -1e300}, {}, 1e-300},
                                               {{largest, largest, -largest}, {}, largest},
                                               {{largest, largest}, {}, infinity},
                                               {{largest, 0x1p969}, {}, largest},
                                               {{largest, 0x1p970}, {}, infinity},
                                               {{tiniest, tiniest, 1, -1}, {}, 2 * tiniest},
                                               {{1, 0x1p-53}, {}, 1},
                                               {{1, 0x1p-53, tiniest}, {}, 1 + 0x1p-52},
                                               {{-1, -0x1p-52, -0x1p-53}, {}, -1 - 0x1p-51},
                                               {{infinity, -largest, -largest}, {}, infinity},
                                               {{1e200, 3, -1e200}, {1e200, 1, 1e200}, 3},
                                               {{tiniest, tiniest}, {0.5, tiniest}, tiniest},
                                               {{tiniest}, {0.5}, 0},
                                               {{1 + 0x1p-52, -1}, {1 - 0x1p-52, 1}, -0x1p-104},
                                               {{infinity, 1}, {-tiniest, 1}, -infinity}}) {
    EXPECT_EQ(exact::rounded(add(known.x, known.y)), known.answer)
        << ::testing::PrintToString(known.x);
  }
  EXPECT_TRUE(std::isnan(exact::rounded(add({infinity, -infinity}, {}))));
  EXPECT_TRUE(std::isnan(exact::rounded(add({1, std::nan("")}, {}))));
  EXPECT_TRUE(std::isnan(exact::rounded(add({infinity}, {0}))));
}

/// Exponents from a random band of the type's range. Most terms come again with the other sign.
template <class T>
void draw(std::mt19937_64& random, bool products, std::vector<T>& x, std::vector<T>& y) {
  using Limits = std::numeric_limits<T>;
  std::uniform_int_distribution<int> anywhere(Limits::min_exponent - Limits::digits,
                                              Limits::max_exponent - 1);
  const int one_end = anywhere(random);
  const int other_end =
      random() % 2 == 0 ? anywhere(random) : std::max(one_end - 40, anywhere.min());
  std::uniform_int_distribution<int> exponent(std::min(one_end, other_end),
                                              std::max(one_end, other_end));
  const auto number = [&] {
    return static_cast<T>(
        std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), exponent(random)));
  };
  std::vector<std::pair<T, T>> terms;
  for (std::size_t count = 1 + random() % (std::size_t{1} << random() % 15); count > 0; --count) {
    const std::pair<T, T> term{number(), number()};
    terms.push_back(term);
    if (count > 2) {
      terms.emplace_back(-term.first, term.second);
    }
  }
  std::ranges::shuffle(terms, random);
  for (const auto& [left, right] : terms) {
    x.push_back(left);
    if (products) {
      y.push_back(right);
    }
  }
}

template <class T>
void expect_big_number_answers(const Adder<T>& add) {
  std::mt19937_64 random(sizeof(T));
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<T> x;
    std::vector<T> y;
    draw(random, trial % 2 == 1, x, y);
    BigNumber reference;
    for (std::size_t i = 0; i < x.size(); ++i) {
      reference.add_product(x[i], y.empty() ? 1 : y[i]);
    }
    const exact::Accumulator whole = add(x, y);
    ASSERT_EQ(exact::rounded(whole), reference.rounded()) << "trial " << trial;

    // Any split gives the same number, even with one part added on the host.
    const auto cut = static_cast<Index>(random() % x.size());
    const Index y_cut = y.empty() ? 0 : cut;
    exact::Accumulator parts =
        on_host<T>({x.begin(), x.begin() + cut}, {y.begin(), y.begin() + y_cut});
    exact::add(parts, add({x.begin() + cut, x.end()}, {y.begin() + y_cut, y.end()}));
    ASSERT_TRUE(exact::same_value(parts, whole)) << "trial " << trial;
  }
}

/// Large terms with all bits set and one sign pile carries up. Tiny ones spoil every trial.
template <class T>
void expect_carries_to_arrive(const Adder<T>& add) {
  using Limits = std::numeric_limits<T>;
  for (const T term : {Limits::max(), -Limits::max(), T{1} - Limits::epsilon() / 2}) {
    std::vector<T> x(300'000, term);
    for (std::size_t i = 0; i < x.size(); i += 2) {
      x[i] = Limits::denorm_min();
    }
    for (const std::vector<T>& y : {std::vector<T>(), x}) {
      exact::Accumulator right{};
      exact::add(right, on_host<T>({x[0], x[1]}, {y.begin(), y.begin() + (y.empty() ? 0 : 2)}),
                 std::ssize(x) / 2);
      EXPECT_TRUE(exact::same_value(add(x, y), right)) << term;
    }
  }
}

void expect_floats_that_are_no_numbers_to_show(const Adder<float>& add) {
  constexpr float endless = std::numeric_limits<float>::infinity();
  EXPECT_EQ(exact::rounded(add({1, -endless, 2}, {})), -infinity);
  EXPECT_EQ(exact::rounded(add({1, -endless}, {0, -2})), infinity);
  EXPECT_TRUE(std::isnan(exact::rounded(add({1, endless}, {1, 0}))));
  EXPECT_EQ(exact::rounded(add({0, 1e30F, 1e-30F, -1e30F}, {0, 1, 1, 1})), 1e-30F);
  // A short sum and a long one take different ways.
  for (const std::size_t length : {4, 4096, 70'000}) {
    std::vector<float> x(length, 1);
    x.back() = endless;
    EXPECT_EQ(exact::rounded(add(x, {})), infinity);
    x.front() = -endless;
    EXPECT_TRUE(std::isnan(exact::rounded(add(x, {}))));
  }
}

/// Each is lost by rounding at another step of a short sum: in a thread, a warp or the block.
template <class T>
void expect_one_tiny_term_to_count(const Adder<T>& add) {
  for (const std::size_t length : {1023, 2048, 4096}) {
    for (const std::size_t place : {1, 5, 17, 70, 300, 1022}) {
      for (const T tiny : {T{0x1p-70}, T{-0x1p-70}, std::numeric_limits<T>::denorm_min()}) {
        std::vector<T> x(length);
        x[0] = 1;
        x[place] = tiny;
        EXPECT_TRUE(exact::same_value(add(x, {}), on_host(x, {}))) << length << " " << place;
      }
    }
  }
}

TEST(ExactOnHost, GivesKnownAnswers) { expect_known_answers(on_host<double>); }

TEST(ExactOnHost, AgreesWithBigNumbers) {
  expect_big_number_answers<float>(on_host<float>);
  expect_big_number_answers<double>(on_host<double>);
}

TEST(Expansion, HoldsTheExactSumOrSaysThatItDoesNot) {
  constexpr int trials = 4000;
  std::mt19937_64 random(1);
  int held = 0;
  for (int trial = 0; trial < trials; ++trial) {
    // A pair of doubles can hold values that lie up to about 53 binades apart.
    std::uniform_int_distribution<int> exponent(0, trial % 200);
    const auto number = [&] {
      return std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), exponent(random));
    };
    const double x[] = {number(), number(), number(), number()};
    const double y[] = {number(), number(), number(), number()};
    const bool products = random() % 2 == 0;
    exact::Expansion sum{};
    if (!(products ? sum.add_products(x, y) : sum.add(x))) {
      ASSERT_GT(exponent.max(), 10) << "trial " << trial;
      continue;
    }
    ++held;
    BigNumber difference;
    for (int i = 0; i < std::ssize(x); ++i) {
      difference.add_product(x[i], products ? y[i] : 1);
    }
    for (const double term : sum.terms) {
      difference.add_product(term, -1);
    }
    ASSERT_EQ(difference.rounded(), 0) << "trial " << trial;
  }
  EXPECT_LT(held, trials * 9 / 10);
}

/// One thread's bins, on the host: so many terms at the top of a bin that it must be emptied
/// on the way, beside terms at its bottom.
TEST(FloatBins, LoseNoBitOfAnyNumberOfTerms) {
  using Binned = exact::FloatBins<exact::Accumulator, 1>;
  std::mt19937 random(1);
  for (const int lowest_exponent : {-127, -15, 113}) {
    Binned::Bins bins;
    Binned sum{{}, &bins[0][0]};
    std::vector<float> all;
    for (int batch = 0; batch < 2 * Binned::most_terms; ++batch) {
      const float top = std::ldexp(2 - 0x1p-23F, std::min(lowest_exponent + 15, 127));
      const float odd = 1 + static_cast<float>(random() % 1000) * 0x1p-23F;
      const float values[]{top, top, top, std::ldexp(odd, lowest_exponent)};
      sum.add_floats(values);
      all.insert(all.end(), std::begin(values), std::end(values));
    }
    sum.flush();
    EXPECT_TRUE(exact::same_value(sum, on_host(all, {}))) << lowest_exponent;
  }
}

TEST(Reference, AgreesWithAddingEveryElement) {
  const Slice slice{{Values::uniform, 0}, 5 * Input::period - 1000};
  const Input second{Values::uniform, 1};
  std::vector<double> x(2 * Input::period + 3000);
  std::vector<double> y = x;
  for (Index i = 0; i < std::ssize(x); ++i) {
    x[i] = slice.input.at<double>(slice.first + i);
    y[i] = second.at<double>(slice.first + i);
  }
  EXPECT_TRUE(
      exact::same_value(reference_total<double>(slice, second, std::ssize(x)), on_host(x, y)));
}

TEST(Reference, NoToleranceLetsZeroPass) {
  for (const int power : {0, 10, 20, 28, 32}) {
    const Index length = Index{1} << power;
    EXPECT_GT(std::abs(exact::rounded(reference_total<float>({}, std::nullopt, length))),
              10 * rounding_bound<float>(length))
        << power;
  }
}

using Exact = OnDevice;

TEST_P(Exact, GivesKnownAnswers) {
  expect_known_answers(on_device<double>(device(), GetParam()));
  expect_floats_that_are_no_numbers_to_show(on_device<float>(device(), GetParam()));
}

TEST_P(Exact, LosesNoTinyTerm) {
  expect_one_tiny_term_to_count(on_device<float>(device(), GetParam()));
  expect_one_tiny_term_to_count(on_device<double>(device(), GetParam()));
}

TEST_P(Exact, LosesNoCarry) {
  expect_carries_to_arrive(on_device<float>(device(), GetParam()));
  expect_carries_to_arrive(on_device<double>(device(), GetParam()));
}

TEST_P(Exact, AgreesWithBigNumbers) {
  expect_big_number_answers(on_device<float>(device(), GetParam()));
  expect_big_number_answers(on_device<double>(device(), GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Exact, ::testing::Values(Impl::cuda_exact, Impl::kokkos_exact),
                         impl_label);

}  // namespace
}  // namespace gpumuster
