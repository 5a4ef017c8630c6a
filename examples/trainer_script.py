"""An ordinary `transformers.Trainer` script with LoRA, debiased by changing the three marked lines.

python examples/trainer_script.py DATA.csv MODEL OUT, where DATA has the columns message, footer and label.
"""

import sys

from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    EarlyStoppingCallback,
    TrainingArguments,
    set_seed,
)

import unshortcut  # changed

path, name, out = sys.argv[1:]
set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(name)
rows = Dataset.from_csv(path).class_encode_column("label")
rows = rows.map(lambda batch: tokenizer(batch["message"], batch["footer"], truncation=True), batched=True)
train, valid = rows.train_test_split(0.1, seed=0).values()

model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=rows.features["label"].num_classes)
model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=32, target_modules="all-linear"))

trainer = unshortcut.Trainer(  # changed
    objective=unshortcut.objective(train, "only:footer", inputs=["message", "footer"]),  # changed
    model=model,
    args=TrainingArguments(
        out,
        learning_rate=3e-3,
        per_device_train_batch_size=32,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="accuracy",
    ),
    train_dataset=train,
    eval_dataset=valid,
    data_collator=DataCollatorWithPadding(tokenizer),
    compute_metrics=lambda result: {"accuracy": (result.predictions.argmax(-1) == result.label_ids).mean()},
    callbacks=[EarlyStoppingCallback(2)],
)
trainer.train()
trainer.save_model()
print(trainer.evaluate())
