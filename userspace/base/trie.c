#include "base/trie.h"

#include "base/huge.h"

#define FIRST_ROOM 64

typedef struct {
	guint32 parent, key;
	guint32 node;
} LaterChild;

void trie_init(Trie *trie)
{
	*trie = (Trie){.nodes = g_new0(TrieNode, FIRST_ROOM), .length = 1, .room = FIRST_ROOM};
	interner_init(&trie->later_children, sizeof(LaterChild), G_STRUCT_OFFSET(LaterChild, node));
}

void trie_clear(Trie *trie)
{
	g_clear_pointer(&trie->nodes, g_free);
	interner_clear(&trie->later_children);
}

guint32 trie_add(Trie *trie, guint32 parent, guint32 key)
{
	guint32 node = trie->nodes[parent].first_child;

	if (!node) {
		node = trie->nodes[parent].first_child = trie->length;
	} else if (trie->nodes[node].key != key) {
		guint32 index = interner_add(&trie->later_children,
					     &(LaterChild){parent, key, trie->length});

		node = ((LaterChild *)interner_at(&trie->later_children, index))->node;
	}
	if (node < trie->length)
		return node;
	if (trie->length == trie->room) {
		trie->room *= 2;
		trie->nodes = huge_renew(TrieNode, trie->nodes, trie->room);
	}
	trie->nodes[trie->length++] = (TrieNode){parent, key, 0};
	return node;
}
