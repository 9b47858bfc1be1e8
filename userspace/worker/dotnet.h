/* A reader's answers about .NET's assemblies, and about the runtime's own file. */
#pragma once

#include "worker/binary.h"

/* An image with no ELF in it, if the file is an assembly; else NULL. */
Image *dotnet_map_assembly(int fd);

/* It sets NEED_SPLIT in place of an answer if a PDB has to be fetched first. */
void dotnet_answer_method(Binary *binary, guint64 offset, const char *text, GByteArray *reply);
void dotnet_supply_pdb(Binary *binary, const Descriptors *files);

void dotnet_answer_version(const Image *image, GByteArray *reply);
