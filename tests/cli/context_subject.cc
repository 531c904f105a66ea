// SPDX-License-Identifier: MIT
// Templates, lambdas and virtual calls, inlined many levels deep, for profiles.
#include <algorithm>
#include <map>
#include <memory>
#include <vector>

namespace shapes
{
struct shape {
	virtual ~shape() = default;
	virtual int area() const = 0;
};

struct square : shape {
	int side;
	explicit square(int side) : side(side)
	{
	}
	int area() const override
	{
		return side * side;
	}
};

struct both : shape {
	std::unique_ptr<shape> left, right;
	int area() const override
	{
		return left->area() + right->area();
	}
};

static std::unique_ptr<shape> make(int n)
{
	if (n % 4 == 0)
		return std::make_unique<square>(n % 23);
	auto result = std::make_unique<both>();
	result->left = make(n - 1);
	result->right = make(n * 4);
	return result;
}
} // namespace shapes

int main()
{
	std::map<int, int> seen;

	for (int turn = 0; turn < 200; turn++) {
		std::vector<std::unique_ptr<shapes::shape>> all;

		for (int i = 0; i < 18; i++)
			all.push_back(shapes::make(turn + i * 7));
		std::sort(all.begin(), all.end(),
			  [](const auto &a, const auto &b) { return a->area() < b->area(); });
		for (const auto &one : all)
			seen[one->area()]++;
	}
	return seen.empty();
}
