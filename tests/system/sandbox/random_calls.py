"""Runs a random sequence of file calls for each seed, and writes down what each call gave.

Usage: random_calls.py ROOT WAY FIRST_SEED SEEDS. A sequence stays within its own three folders.
"""

import contextlib
import errno
import json
import os
import random
import shutil
import stat
import sys
import zlib

CALLS = 40
LONG_AGO = 10**9
HOLE = 1 << 16
FOLDERS = ["blobs", "snapshots", "snapshots/main", "run", "run/deep", "empty"]
FILES = ["blobs/a", "blobs/b.incomplete", "snapshots/main/c", "run/a", "run/deep/b", "a", "sparse"]
LINKS = {"snapshots/main/a": "../../blobs/a", "latest": "run", "b": "a", "dangling": "c"}
NAMES = ["a", "b", "c", "b.incomplete", "blobs", "refs", "snapshots", "main", "run", "deep"]


def areas_of(root, seed):
    return [f"{root}/project/{seed}", f"{root}/elsewhere/{seed}", f"{root}/hub/models--{seed}"]


def furnish(area):
    os.makedirs(area)
    for name in FOLDERS:
        os.mkdir(f"{area}/{name}")
        os.chmod(f"{area}/{name}", 0o755)
    for name in FILES:
        with open(f"{area}/{name}", "w") as file:
            file.seek(HOLE if name == "sparse" else 0)
            file.write(f"the real {name}")
        os.utime(f"{area}/{name}", (LONG_AGO, LONG_AGO))
    for name, target in LINKS.items():
        os.symlink(target, f"{area}/{name}")


def described(status):
    # A folder's size, time and count of links depend on the file system.
    if not stat.S_ISREG(status.st_mode):
        return stat.filemode(status.st_mode)
    time = status.st_mtime if status.st_mtime <= LONG_AGO else "now"
    return stat.filemode(status.st_mode), status.st_size, time


def contents(descriptor):
    data = os.pread(descriptor, 4 * HOLE, 0)
    return len(data), zlib.crc32(data)


def is_original_folder(path, **where):
    """The folders that a sequence makes are closed to others, and the furnished ones are not."""
    mode = os.stat(path, **where).st_mode
    return stat.S_ISDIR(mode) and bool(mode & stat.S_IROTH)


def path_of(folder):
    if folder is None:
        return os.getcwd()
    current = os.getcwd()
    os.fchdir(folder)
    path = os.getcwd()
    os.chdir(current)
    return path


def tree(folder):
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_symlink():
            inside = os.readlink(entry)
        elif entry.is_dir():
            inside = tree(entry.path)
        else:
            with open(entry, "rb") as file:
                inside = contents(file.fileno())
        found.append((entry.name, described(os.lstat(entry)), inside))
    return found


class Sequence:
    def __init__(self, root, way, seed):
        self.random = random.Random(seed)
        self.way = way
        self.areas = areas_of(root, seed)
        # Calls that keep to one folder build on each other more often.
        self.used = self.random.choice(
            [self.areas, self.areas[::2], self.areas[2:], self.areas[:1]]
        )
        self.known = [f"{area}/{name}" for area in self.used for name in [*FOLDERS, *FILES, *LINKS]]
        self.held = []
        self.said = []

    def choose(self, *choices):
        self.said.append(self.random.choice(choices))
        return self.said[-1]

    def absolute(self, new):
        path = self.random.choice(self.known[-6:] if self.random.random() < 0.4 else self.known)
        if self.random.random() < new:
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            path = f"{folder}/{self.random.choice(NAMES)}"
            self.known.append(path)
        return path

    def path(self, new=0.1, plain=False):
        """Returns a path and the descriptor of the folder in which it starts, if it has one."""
        path, form, folder = self.absolute(new), self.random.random(), None
        if form < 0.15 and self.held and not plain:
            held = self.random.randrange(len(self.held))
            self.said.append(f"in held folder {held}")
            path, folder = self.random.choice(NAMES), self.held[held]
        elif form < 0.4:
            path = os.path.relpath(path)
        elif form < 0.45:
            path += f"/../{self.random.choice(NAMES)}"
        elif form < 0.48:
            path += "/"
        self.said.append(path)
        return path, folder

    def open(self):
        path, folder = self.path(new=0.4)
        flags = self.choose(os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR)
        flags |= self.choose(0, os.O_CREAT, os.O_CREAT, os.O_CREAT | os.O_EXCL)
        flags |= self.choose(0, 0, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW)
        file = os.open(path, flags, 0o640, dir_fd=folder)
        try:
            if flags & os.O_ACCMODE != os.O_RDONLY:
                os.lseek(file, self.choose(0, 3, 2 * HOLE), os.SEEK_SET)
                os.write(file, self.random.randbytes(5))
            return described(os.fstat(file)), flags & os.O_WRONLY or contents(file)
        finally:
            os.close(file)

    def truncate(self):
        os.truncate(self.path(plain=True)[0], self.choose(0, 4, 3 * HOLE))

    def crosses_a_mount(self, *ends):
        """Under an overlay a cache is a mount, and no rename or hard link crosses its edge."""

        def is_in_cache(path, folder):
            above = os.path.join(path_of(folder), os.path.dirname(path.rstrip("/")))
            return os.path.realpath(above).startswith(self.areas[2])

        return self.way == "overlay" and len({is_in_cache(*end) for end in ends}) > 1

    @contextlib.contextmanager
    def leaving(self, path, folder):
        """Lets go of the folders that a call may remove.

        An original folder is never really removed, so its descriptor would go on working.
        """
        doomed = os.path.realpath(os.path.join(path_of(folder), path)) + "/"
        inside = [held for held in [None, *self.held] if f"{path_of(held)}/".startswith(doomed)]
        try:
            yield
        finally:
            for held in inside:
                if held is None:
                    os.chdir(self.areas[0])
                else:
                    self.held.remove(held)
                    os.close(held)

    def rename(self):
        (old, here), (new, there) = ends = self.path(), self.path(new=0.6)
        if self.crosses_a_mount(*ends):
            return "left out"
        # An overlay renames an original folder only for root, and never in a cache.
        if self.way == "overlay" and is_original_folder(old, dir_fd=here, follow_symlinks=False):
            return "left out"
        try:
            with self.leaving(new, there):
                return os.replace(old, new, src_dir_fd=here, dst_dir_fd=there)
        except OSError:
            # Kernels disagree on whether a misplaced slash is the first fault that they report.
            if old.endswith("/") or new.endswith("/"):
                return "refused"
            raise

    # No file has two names at the start, because a private copy would part them.
    def link(self):
        (old, here), (new, there) = ends = self.path(), self.path(new=0.9)
        if self.crosses_a_mount(*ends):
            return "left out"
        return os.link(old, new, src_dir_fd=here, dst_dir_fd=there, follow_symlinks=False)

    def symlink(self):
        path, folder = self.path(new=0.9)
        os.symlink(self.choose(self.absolute(0.1), self.random.choice(NAMES)), path, dir_fd=folder)

    def mkdir(self):
        path, folder = self.path(new=0.9)
        os.mkdir(path, 0o700, dir_fd=folder)

    def unlink(self):
        path, folder = self.path()
        os.unlink(path, dir_fd=folder)

    def rmdir(self):
        path, folder = self.path()
        with self.leaving(path, folder):
            os.rmdir(path, dir_fd=folder)

    def rmtree(self):
        path = self.choose(self.absolute(0))
        with self.leaving(path, None):
            shutil.rmtree(path)

    def alter(self):
        path, folder = self.path()
        # A redirected launch's new mode or time for an original folder is accepted and forgotten.
        original = is_original_folder(path, dir_fd=folder)
        if self.way == "redirect" and original:
            return "left out"
        if self.choose("chmod", "utime") == "chmod":
            return os.chmod(
                path, self.choose(0o700, 0o750) | original * stat.S_IROTH, dir_fd=folder
            )
        return os.utime(path, (1, self.choose(2, 3)), dir_fd=folder)

    def chdir(self):
        os.chdir(self.path(plain=True)[0])
        return os.getcwd()

    def hold(self):
        path, folder = self.path()
        self.held.append(os.open(path, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder))

    def listdir(self):
        if self.held and self.choose("held", "named") == "held":
            return sorted(os.listdir(self.random.choice(self.held)))
        return sorted(os.listdir(self.path(plain=True)[0]))

    def stat(self):
        path, folder = self.path()
        return described(os.stat(path, dir_fd=folder, follow_symlinks=self.choose(True, False)))

    def readlink(self):
        path, folder = self.path()
        return os.readlink(path, dir_fd=folder)

    def look_at_everything(self):
        return [tree(area) for area in self.used]

    def note(self, call):
        self.said = []
        try:
            result = call()
        except OSError as error:
            result = errno.errorcode.get(error.errno, "refused by Python")
        return f"{call.__name__} {self.said}: {result}"

    def run(self):
        calls = [self.open, self.rename] * 4 + [self.mkdir, self.unlink] * 2
        calls += [self.truncate, self.link, self.symlink, self.rmdir, self.rmtree, self.alter]
        calls += [self.chdir, self.hold, self.listdir, self.stat, self.readlink]
        os.chdir(self.areas[0])
        seen = [self.note(self.random.choice(calls)) for _ in range(CALLS)]
        seen.append(self.note(self.look_at_everything))
        for folder in self.held:
            os.close(folder)
        return seen


if __name__ == "__main__":
    root, way, first, count = *sys.argv[1:3], *map(int, sys.argv[3:])
    seen = {seed: Sequence(root, way, seed).run() for seed in range(first, first + count)}
    with open(f"{root}/results/seen.json", "w") as file:
        json.dump(seen, file)
