"""What generators and captioners share when they write for new rows."""

from unshortcut.data.labels import ClassNames
from unshortcut.errors import InputError, listed
from unshortcut.generation.decoding import Decoding
from unshortcut.options import PredictOptions
from unshortcut.runs.folder import RunFolder
from unshortcut.scorers.predictors import Predictor


class WritingPredictor(Predictor):
    """`treatment` is the number of the one that was asked for, if any was."""

    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        super().__init__(folder, options)
        if options.precision != "fp32":
            raise InputError(f"--precision is for classifiers, and {folder.path} is a {self.manifest.kind}.")
        self.settings, classes = folder.generating(self.manifest.kind), self.manifest.classes
        self.decoding = Decoding() if options.beams is None else Decoding(options.beams)
        self.treatment = ClassNames(classes).find(options.treatment)
        if self.treatment is None and options.treatment is not None:
            raise InputError(
                f"--as {options.treatment!r} is not a treatment of this run. Choose from {listed(classes)}."
            )
