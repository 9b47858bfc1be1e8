/*
 * A tree in which a node is known by its parent and a key. Nodes are numbered in order of arrival,
 * from the root's 0. Most nodes of a call tree have one child, made just after them, so a first
 * child is found through its parent and only the others are hashed: in a large tree, nearly every
 * probe of a hash table is a cache miss.
 */
#pragma once

#include "base/interner.h"

typedef struct {
	guint32 parent, key;
	guint32 first_child; /* or 0 */
} TrieNode;

typedef struct {
	TrieNode *nodes; /* they move as the tree grows */
	guint32 length, room;
	Interner later_children;
} Trie;

void trie_init(Trie *trie);
void trie_clear(Trie *trie);

/* The child of `parent` with this key, which is added if there is none. */
guint32 trie_add(Trie *trie, guint32 parent, guint32 key);
