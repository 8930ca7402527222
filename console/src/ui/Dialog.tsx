import * as Radix from "@radix-ui/react-dialog";
import type { UseMutationResult } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { cancelAction, useAction } from "../api/hooks";
import { cancelledDialog } from "./Banners";
import { Button, IconButton, type Look } from "./controls";
import { ActionError } from "./feedback";

export interface Closable {
  onClose: () => void;
}

interface DialogProps extends Closable {
  title: string;
  description?: ReactNode;
  /** What the dialog's form does. Without it, the dialog only has Close. */
  submit?: {
    label: string;
    action: UseMutationResult<unknown, Error, void>;
    isDangerous?: boolean;
    isDisabled?: boolean;
  };
  isWide?: boolean;
  children?: ReactNode;
}

export function Dialog({ title, description, submit, isWide, children, onClose }: DialogProps) {
  const [opener] = useState(document.activeElement);
  const body = useRef<HTMLDivElement>(null);
  // Escape is pressed by habit, and JSON takes long to type again.
  const [typing, setTyping] = useState<"none" | "begun" | "warned">("none");
  function close() {
    if (submit?.action.isPending) {
      cancelAction();
      cancelledDialog.set(title);
    }
    onClose();
  }
  // Radix's own overlay adds a style element, which the Content-Security-Policy forbids.
  return (
    <Radix.Root open onOpenChange={close}>
      <Radix.Portal>
        <div className="backdrop">
          <Radix.Content
            className={isWide ? "dialog wide" : "dialog"}
            {...(!description && { "aria-describedby": undefined })}
            onInteractOutside={(event) => event.preventDefault()}
            onEscapeKeyDown={(event) => {
              if (typing !== "begun") return;
              event.preventDefault();
              setTyping("warned");
            }}
            onInput={({ target }) => target instanceof HTMLTextAreaElement && setTyping("begun")}
            onOpenAutoFocus={(event) => {
              const field = body.current?.querySelector<HTMLElement>("input, textarea, select");
              if (field) event.preventDefault();
              field?.focus();
            }}
            onCloseAutoFocus={() => opener instanceof HTMLElement && opener.focus()}
          >
            <form
              onSubmit={(event) => {
                event.preventDefault();
                event.stopPropagation();
                submit?.action.mutate();
              }}
            >
              <div className="dialog-head">
                <Radix.Title>{title}</Radix.Title>
                <IconButton icon={X} label="Close the dialog" onClick={close} />
              </div>
              <div className="dialog-body stack" ref={body}>
                {description && <Radix.Description className="muted">{description}</Radix.Description>}
                {children}
              </div>
              <div className="dialog-foot">
                <ActionError error={submit?.action.error ?? null} />
                {typing === "warned" && (
                  <small role="alert">Press Escape again to discard what you typed.</small>
                )}
                <Button onClick={close}>{submit && !submit.action.isSuccess ? "Cancel" : "Close"}</Button>
                {submit && (
                  <Button
                    type="submit"
                    tone={submit.isDangerous ? "danger" : "primary"}
                    disabled={submit.isDisabled === true || submit.action.isPending}
                  >
                    {submit.label}
                  </Button>
                )}
              </div>
            </form>
          </Radix.Content>
        </div>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface DialogButtonProps extends Look {
  label: string;
  disabled?: boolean;
  children: (close: () => void) => ReactNode;
}

export function DialogButton({ label, children, ...rest }: DialogButtonProps) {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button aria-haspopup="dialog" onClick={() => setIsOpen(true)} {...rest}>
        {label}
      </Button>
      {isOpen && children(() => setIsOpen(false))}
    </>
  );
}

interface Confirmation {
  label: string;
  title: string;
  consequence: string;
  perform: () => Promise<unknown>;
  onDone?: () => void;
}

function ConfirmDialog({ label, title, consequence, perform, onDone, onClose }: Confirmation & Closable) {
  const action = useAction(perform, () => {
    onClose();
    onDone?.();
  });
  return (
    <Dialog
      title={title}
      description={consequence}
      submit={{ label, action, isDangerous: true }}
      onClose={onClose}
    />
  );
}

/** For what cannot be undone. */
export function ConfirmButton({ icon, tone, isSmall, ...confirmation }: Confirmation & Look) {
  return (
    <DialogButton label={confirmation.label} icon={icon} tone={tone} isSmall={isSmall}>
      {(close) => <ConfirmDialog {...confirmation} onClose={close} />}
    </DialogButton>
  );
}
