"""A plain PyTorch loop, debiased by changing the three marked lines.

python examples/pytorch_loop.py DATA.csv MODEL, where DATA has the columns message, footer and label.
"""

import sys

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unshortcut  # changed

path, name = sys.argv[1:]
torch.manual_seed(0)
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
data = pd.read_csv(path)
numbers, classes = pd.factorize(data["label"], sort=True)
labels = torch.tensor(numbers)
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes)).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

b = unshortcut.shortcut_probabilities(data, "only:footer", inputs=["message", "footer"]).to_numpy()  # changed

for _ in range(3):
    for rows in torch.randperm(len(data)).split(32):
        batch, truth = data.iloc[rows], labels[rows].to(device)
        inputs = tokenizer(list(batch["message"]), list(batch["footer"]), padding=True, return_tensors="pt")
        logits = model(**inputs.to(device)).logits
        loss = unshortcut.losses.product_of_experts(logits, torch.tensor(b[rows]).log(), truth).mean()  # changed
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss:.3f}")
