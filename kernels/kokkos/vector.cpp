#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/space.hpp"
#include "kernels/vector_on.hpp"

namespace gpumuster::kokkos {
namespace detail {

template <class Term>
struct SumOf {
  Term term;
  KOKKOS_INLINE_FUNCTION void operator()(Index i, std::uint64_t& sum) const { sum += term(i); }
};

class Executor {
 public:
  explicit Executor(const Space& space) : space_(space.instance) {}

  template <class T>
  [[nodiscard]] std::shared_ptr<T> allocate(Index length) const {
    using Owner = Kokkos::View<T*, Memory>;
    const auto owner =
        std::make_shared<Owner>(Kokkos::view_alloc(Kokkos::WithoutInitializing, "vector"), length);
    return {owner, owner->data()};
  }

  template <class T>
  void upload(T* to, const T* from, Index count) const {
    Kokkos::deep_copy(space_, Kokkos::View<T*, Memory>(to, count),
                      Kokkos::View<const T*, Kokkos::HostSpace>(from, count));
    space_.fence();
  }

  template <class T>
  [[nodiscard]] T download(const T* from) const {
    T value{};
    Kokkos::deep_copy(space_, Kokkos::View<T, Kokkos::HostSpace>(&value),
                      Kokkos::View<const T, Memory>(from));
    space_.fence();
    return value;
  }

  template <class Body>
  void for_each(Index length, Body body) const {
    Kokkos::parallel_for("gpumuster::for_each", Range(space_, 0, length), body);
    space_.fence();
  }

  template <class Term>
  [[nodiscard]] std::uint64_t sum(Index length, Term term) const {
    std::uint64_t total = 0;
    Kokkos::parallel_reduce("gpumuster::check", Range(space_, 0, length), SumOf<Term>{term}, total);
    return total;
  }

 private:
  Execution space_;
};

}  // namespace detail

template <class T>
std::unique_ptr<Vector<T>> make_vector(const Space& space, Index length) {
  return std::make_unique<VectorOn<T, detail::Executor>>(detail::Executor(space), length);
}

template std::unique_ptr<Vector<float>> make_vector(const Space&, Index);
template std::unique_ptr<Vector<double>> make_vector(const Space&, Index);

}  // namespace gpumuster::kokkos
