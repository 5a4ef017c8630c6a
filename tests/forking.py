"""The command line in a process of its own, forked from one that has already spent the ten seconds of imports."""

import gc
import multiprocessing
import os
import resource
import runpy
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *(f"unshortcut.{name}" for name in ("cli", "jobs.train", "methods.resuming", "generation.texts.train")),
        *("unshortcut.models.text", "transformers.models.bert.modeling_bert", "torch.distributed.run"),
    ]
)


class Forked:
    """`python -m MODULE WORDS`, with its output in two files of `folder`."""

    def __init__(self, folder, module, words, env, most_file_bytes):
        self._files = [folder / "stdout", folder / "stderr"]
        arguments = module, list(map(str, words)), os.environ | env, self._files, most_file_bytes
        self.process = _context.Process(target=_run, args=arguments)
        self.process.start()

    def finish(self):
        """Its output and its errors."""
        self.process.join(timeout=240)
        assert not self.process.is_alive()
        return [file.read_text() for file in self._files]

    def kill(self):
        self.process.kill()
        self.process.join()


def _run(module, words, env, files, most_file_bytes):
    gc.freeze()
    os.environ.update(env)
    for descriptor, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    if most_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_file_bytes, most_file_bytes))
    sys.argv = [module, *words]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
