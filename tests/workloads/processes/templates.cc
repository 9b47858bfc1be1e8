// Something for a C++ compiler to chew on.
#include <map>
#include <regex>
#include <string>
#include <vector>

std::map<std::string, std::vector<long>> index_words(const std::string &text)
{
	std::map<std::string, std::vector<long>> places;
	const std::regex word("[a-z]+");

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		places[at->str()].push_back(at->position());
	return places;
}
