// What `dotnet publish` does once it has the files, by the SDK's own library.
// Usage: Publish HOST FOLDER NAME [BUNDLE_FOLDER]
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

var (host, folder, name) = (args[0], args[1], args[2]);

HostWriter.CreateAppHost(host, Path.Combine(folder, name), name + ".dll");
if (args.Length > 3)
    new Bundler(name, args[3]).GenerateBundle(
        Directory.GetFiles(folder).Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
