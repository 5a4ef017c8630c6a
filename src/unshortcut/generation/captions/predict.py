"""`predict` with a captioner."""

import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.options import PredictOptions
from unshortcut.data.captions import IMAGE_ID, image_ids, picture_column
from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.generation.captions.critics import Detector
from unshortcut.generation.captions.model import FAITHFUL, Captioner
from unshortcut.generation.captions.rows import caption
from unshortcut.generation.decoding import WritingPredictor
from unshortcut.models.features import Backbone
from unshortcut.runs.folder import RunFolder


class CaptionPredictor(WritingPredictor):
    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        super().__init__(folder, options)
        if self.treatment and not self.settings.negatives:
            raise InputError(
                f"{folder.path} was trained with {flag('--no-negatives')}, so it writes only faithful captions."
            )
        self.captioner = Captioner.load(folder.exported_model)
        self.backbone = Backbone(folder.backbone, self.settings.model.image_size)
        self.detector = Detector.load(folder.detector_file) if folder.detector_file.exists() else None

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        pictures = self.manifest.schema.modality.read(table, picture_column(table))
        features, asked = self.backbone.features(pictures, self.device, keep=False), self.treatment or FAITHFUL
        captions = caption(self.captioner, features, self.decoding, self.device, self.detector, asked)
        if "caption" in frame.columns:
            # Left under this name, the references would later be scored as if the model had written them.
            note("The data's own column 'caption' is kept as 'original_caption'.")
            frame = with_columns(frame.drop(columns="caption"), {"original_caption": frame["caption"]})
        ids = {} if IMAGE_ID in frame.columns else {IMAGE_ID: image_ids(table)}
        return with_columns(frame, {**ids, "caption": captions})
