"""The commands, their options and their help."""

import codecs
import re
from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from collections.abc import Iterable
from typing import Any, NoReturn

import fastlin

OVERVIEW = """\
Train and apply logistic regression, softmax regression and support vector machines.

  fastlin demo
  fastlin train penguins.csv --label species -o penguins.model
  fastlin predict penguins.model new_penguins.csv
"""
TRAIN = """\
Train a model on a data file and save it.

  fastlin train penguins.csv --label species -o penguins.model
  fastlin train reviews.svm.gz --model linear-svm -C 10 -o reviews.model
  fastlin train data.svm --model svm --scale range --cv 5 -o data.model
  fastlin train houses.csv --label price --model svr --cv 5 -C 2^0..2^8:2 -o houses.model
"""
PREDICT = """\
Print a prediction for each row of a data file, and how good they are if the file has labels.
The columns are encoded and scaled just as they were for training.

  fastlin predict penguins.model new_penguins.csv --keep id --proba -o probabilities.csv
"""
SEARCH = """\
-C, --gamma, --l1-ratio, --epsilon and --nu take lists such as 0.1,1,10, and ranges of powers:
2^-5..2^15:2 is 2^-5, 2^-3 and so on to 2^15."""
MODELS = (
    *("logistic", "softmax", "linear-svm", "svm", "nu-svm"),
    *("svr", "linear-svr", "nu-svr", "one-class"),
)
LOSSES = "squared_hinge", "hinge", "epsilon_insensitive", "squared_epsilon_insensitive"
POWERS = re.compile(r"(2|10)\^([-+]?\d{1,2})(?:\.\.(?:\1\^)?([-+]?\d{1,2})(?::([1-9]\d?))?)?")
DATA_HELP = "a table (.csv, .tsv, .parquet) or an svmlight/LIBSVM file; may end in .gz, .bz2 or .xz"
DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}


class CommandParser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def attach_negative_values(words: Iterable[str]) -> list[str]:
    """Joins --class-weight and -1=2 with an equals sign, or argparse would see two options."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\.?\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def build_parser() -> CommandParser:
    parser = CommandParser(prog="fastlin", description=OVERVIEW)
    parser.add_argument("--version", action="version", version=f"fastlin {fastlin.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    about = "train three models on generated data, beside the NumPy reference"
    commands.add_parser("demo", help=about, description=about)

    train = commands.add_parser(
        "train", help="train a model and save it", description=TRAIN,
        usage="fastlin train DATA -o MODEL [options]",
    )  # fmt: skip
    train.add_argument("data", metavar="DATA", help=DATA_HELP)
    train.add_argument("-o", "--output", metavar="MODEL", required=True, help="the file to write")
    train.add_argument("--test", metavar="FILE", help="also measure the model on this file")
    train.add_argument(
        "--summary", action="store_true", default=None,
        help="logistic: print the coefficients with their errors; -C inf adds p-values",
    )  # fmt: skip
    train.add_argument("-q", "--quiet", action="store_true", help="show no progress or summary")
    _add_model_options(train)
    _add_search_options(train)
    _add_column_options(train)
    _add_file_options(train)
    _add_budget_options(train)

    predict = commands.add_parser(
        "predict", help="apply a model to a data file", description=PREDICT,
        usage="fastlin predict MODEL DATA [options]",
    )  # fmt: skip
    predict.add_argument("model", metavar="MODEL", help="a file written by `train` or by save()")
    predict.add_argument("data", metavar="DATA", help=DATA_HELP)
    predict.add_argument("-o", "--output", metavar="FILE", help="write here, not to the screen")
    predict.add_argument("-q", "--quiet", action="store_true", help="show no summary")
    predict.add_argument(
        "--index-base", type=int, choices=[0, 1],
        help="the svmlight index of the model's first feature (default: as in training)",
    )  # fmt: skip
    _add_output_options(predict)
    _add_file_options(predict)
    predict.set_defaults(jobs=None)

    about = "describe a model, or else this installation"
    info = commands.add_parser("info", help=about, description=about)
    info.add_argument("model", metavar="MODEL", nargs="?", help="a model file")
    return parser


# fmt: off
def _add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--model", choices=MODELS, metavar="NAME",
        help=f"{', '.join(MODELS)} (default: logistic, which is softmax for more than two "
             "classes; or the model that the other options call for)")
    add("-C", type=numbers, metavar="C",
        help="larger fits the data more closely, smaller regularises more (default: 1)")
    add("--epsilon", type=numbers, metavar="E",
        help="svr (default: 0.1) and linear-svr (default: 0): errors up to E cost nothing")
    add("--nu", type=numbers, metavar="NU",
        help="nu-svm, nu-svr and one-class: at most this share of the rows are errors, and at "
             "least this share are support vectors (default: 0.5)")
    add("--multilabel", action="store_true", default=None,
        help="svmlight: rows have any number of labels (default: if a row has a list, as 1,5,7)")
    add("--class-weight", metavar="WEIGHTS", help="'balanced', or a list such as yes=5,no=1")
    add("--l1-ratio", type=numbers, metavar="R",
        help="linear models: the share of the penalty that is L1 and zeroes weights (default: 0)")
    add("--no-intercept", dest="fit_intercept", action="store_false", default=None,
        help="linear models: fit no intercept")
    add("--intercept-scaling", type=float, metavar="B",
        help="linear models: penalise the intercept, as LIBLINEAR's -B does")
    add("--loss", choices=LOSSES, metavar="NAME",
        help="linear-svm: squared_hinge (the default) or hinge; linear-svr: epsilon_insensitive "
             "(the default) or squared_epsilon_insensitive")
    add("--kernel", choices=["rbf", "linear", "poly", "sigmoid"], help="svm (default: rbf)")
    add("--gamma", type=gammas, metavar="G",
        help="svm: larger makes the kernel narrower; a number, 'auto' or 'scale' (the default)")
    add("--degree", type=int, metavar="D", help="svm: of the poly kernel (default: 3)")
    add("--coef0", type=float, metavar="X",
        help="svm: the constant in the poly and sigmoid kernels (default: 0)")
    add("--probability", action="store_true", default=None,
        help="svm: calibrate the model, so that `predict --proba` works")


def _add_search_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("choosing among settings", SEARCH).add_argument
    add("--cv", type=int, metavar="N",
        help="try every combination by N-fold cross-validation, and keep the best; with no list "
             "and no -C, try a wide grid")
    add("--scoring", metavar="MEASURE",
        help="accuracy (the default), auc, log_loss, f1 and others; for regression rmse (the "
             "default), mae or r2")


def _add_output_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what to print")
    add = group.add_mutually_exclusive_group().add_argument
    add("--proba", action="store_true", help="each class's probability")
    add("--scores", action="store_true", help="the decision function")
    add = group.add_argument
    add("--keep", action="append", default=[], metavar="COLUMNS",
        help="these columns of DATA, such as a key, before the predictions")
    add("--threshold", type=float, metavar="T",
        help="predict the second of two classes if its probability, or else its score, is above T")
    add("--label", metavar="COLUMN", help="the true labels (default: as in training)")
    add("--offset", metavar="COLUMN", help="for a model fitted with one (default: as in training)")


def _add_column_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns (by name, or by number from 1)").add_argument
    add("--label", metavar="COLUMN", help="the column to predict; tables need it")
    add("--weights", metavar="COLUMN", help="how much each row counts")
    add("--offset", metavar="COLUMN", help="logistic, two classes: added to each row's log-odds")
    add("--drop", action="append", default=[], metavar="COLUMNS",
        help="columns to ignore, separated by commas")
    add("--categorical", action="append", default=[], metavar="COLUMNS",
        help="columns to one-hot encode although they hold numbers, or differ in every row")
    add("--min-frequency", type=count, metavar="N",
        help="give no feature to a category in fewer than N rows")
    add("--scale", choices=["standard", "range", "none"],
        help="standard: mean 0, variance 1 (the default for tables); range: -1 to 1; "
             "none (the default for svmlight)")


def _add_file_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading a table").add_argument
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--delimiter", type=delimiter, metavar="CHAR",
        help="a character, 'tab', or 'space' for runs of spaces and tabs (default: detected)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--skip", type=count, default=0, metavar="N", help="skip N lines, such as a title")
    add("--encoding", type=encoding, metavar="NAME", help="such as cp1252 (default: utf-8)")


def _add_budget_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("effort").add_argument
    add("--tol", type=float, help="how near the optimum to stop (default: 1e-6; hinge 1e-4; "
                                  "svm 1e-3)")
    add("--max-iter", type=int, metavar="N", help="stop a fit after N iterations")
    add("--max-time", type=float, metavar="SECONDS", help="stop a fit after so long")
    add("--cache-size", type=float, metavar="MB", help="svm: for kernel rows (default: auto)")
    add("-j", "--jobs", type=int, metavar="N", help="threads (default: every available core)")
    add("--seed", type=count, default=0, metavar="N", help="for folds and shuffles (default: 0)")
# fmt: on


def numbers(text: str) -> list[float]:
    return [number for word in text.split(",") for number in _powers(word) or [float(word)]]


def gammas(text: str) -> list[float | str]:
    values: list[float | str] = []
    for word in text.split(","):
        values += [word] if word in ("scale", "auto") else numbers(word)
    return values


def _powers(word: str) -> list[float]:
    """What 2^3, 2^-5..2^15 or 10^3..10^-3:2 stands for; nothing if it is no such word."""
    if not (match := POWERS.fullmatch(word.strip())):
        return []
    base, first, last, step = (
        int(match[1]),
        int(match[2]),
        int(match[3] or match[2]),
        int(match[4] or 1),
    )
    sign = 1 if first <= last else -1
    return [float(base**power) for power in range(first, last + sign, sign * step)]


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def delimiter(text: str) -> str:
    character = DELIMITER_NAMES.get(text, text)
    if len(character) != 1 or not character.isascii() or re.match(r'[^\W_]|["\r\n]', character):
        raise ArgumentTypeError(f"{text!r} is not 'tab', 'space' or one ASCII sign, such as ;")
    return character


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
