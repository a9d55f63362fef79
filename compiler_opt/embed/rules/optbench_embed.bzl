"""Embeds a folder of inputs in a C++ header. Copy this file into your workspace."""

def _header_impl(ctx):
    parts = [ctx.label.workspace_root, ctx.label.package, ctx.attr.dir]
    ctx.actions.run(
        executable = ctx.attr.optbench,
        arguments = [
            "embed",
            "/".join(["."] + [part for part in parts if part]),
            "--output=" + ctx.outputs.header.path,
        ],
        inputs = ctx.files.srcs,
        outputs = [ctx.outputs.header],
        mnemonic = "OptbenchEmbed",
        use_default_shell_env = True,
    )

_header = rule(
    implementation = _header_impl,
    attrs = {
        "dir": attr.string(),
        "header": attr.output(),
        "optbench": attr.string(),
        "srcs": attr.label_list(allow_files = True),
    },
)

def optbench_embed(name, dir, header = None, optbench = "optbench", **kwargs):
    """Makes a header, for the `srcs` or `hdrs` of a C++ target.

    Args:
      name: The target's name.
      dir: A folder of this package. Every file below it is an input.
      header: The file to make. By default, name.h.
      optbench: A name on the actions' PATH, or an absolute path.
      **kwargs: Common attributes, such as `visibility`.
    """
    _header(
        name = name,
        dir = dir,
        header = header or name + ".h",
        optbench = optbench,
        # Bazel evaluates it in every build, so it needs no depfile.
        srcs = native.glob([dir + "/**"], allow_empty = False),
        **kwargs
    )
